"""What the pair transformer reads: numbers for each pair, node and environment."""
