"""The evidence step: statistics, exact averages, and the pair transformer that weighs them."""
