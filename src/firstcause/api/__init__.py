"""Every public entry point: read, answer, save."""
