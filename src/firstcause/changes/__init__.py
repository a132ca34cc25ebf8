"""`explain`: which mechanisms changed between two sets of rows, and what that did to a target."""
