"""Predicting the target from its parents, and adapting to a new batch in context."""
