"""Measures of persons: WLEs, posterior means and plausible values."""
