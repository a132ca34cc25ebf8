"""Saving a discovery in a folder, and opening it again."""
