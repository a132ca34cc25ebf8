"""Which earlier position each position of a sequence depends on, by model averaging."""
