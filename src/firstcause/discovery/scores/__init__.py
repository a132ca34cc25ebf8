"""Local scores: the evidence that one column's mechanism takes a given set of parents."""
