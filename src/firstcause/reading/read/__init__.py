"""From files and frames to named columns of cells, not yet typed."""
