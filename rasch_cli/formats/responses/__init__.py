"""From a response file to scores."""
