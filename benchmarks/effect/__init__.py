"""The accuracy and speed of `effect`."""
