"""From a typed table to the target's parents and Markov boundary."""
