"""Queries on the graph posterior: roles, effects, warnings and the result."""
