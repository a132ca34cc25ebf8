"""Closed-form scores for every parent set, under several plain models."""
