"""Causal models with known answers, and tables drawn from them."""
