"""Constraints-based variances and population statistics."""
