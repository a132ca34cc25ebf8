"""Saving a result of any kind in a folder, and reading it again."""
