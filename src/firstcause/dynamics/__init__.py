"""Algorithm 1: train the row transformer, and read what it learns first."""
