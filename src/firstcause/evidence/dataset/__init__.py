"""A table as the evidence step reads it."""
