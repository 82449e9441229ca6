"""Bytes and cells, in and out, whatever the table means."""
