"""Simulated incidents, and the fitting of `explain`'s scorers on them."""
