"""`explain` beside other ways to find the root cause of an incident."""
