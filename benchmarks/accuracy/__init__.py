"""How often each method names the right causes. See docs/accuracy.md."""
