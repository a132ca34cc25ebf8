"""Rebuilding the weights of the pair transformer from simulated tables."""
