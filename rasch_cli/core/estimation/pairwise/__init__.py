"""Pairwise conditional maximum likelihood."""
