"""Matrices, threads and patterns, with no psychometrics in them."""
