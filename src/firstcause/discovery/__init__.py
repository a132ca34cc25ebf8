"""One discovery, from a typed table to the result that users hold."""
