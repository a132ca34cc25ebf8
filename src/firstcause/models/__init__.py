"""The transformers and the loop that trains them."""
