"""Rows that belong together: in time, or to one subject."""
