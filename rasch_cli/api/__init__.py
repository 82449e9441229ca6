"""One typed function for each command, with its checks and refusals."""
