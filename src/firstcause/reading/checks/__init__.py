"""What in a typed table could mislead the search for causes."""
