"""Alignment of dimensions, and links between waves."""
