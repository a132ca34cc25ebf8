"""The papers' claims as named studies, each judged by a stated rule."""
