"""A file for each topic of the report, with its findings and its figures and tables."""
