"""The tables that commands store and read back."""
