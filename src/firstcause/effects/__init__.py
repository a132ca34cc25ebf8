"""The total effect of a treatment on a target."""
