"""From cells to numbers, categories and batches."""
