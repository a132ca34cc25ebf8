"""Tables in time and panels, beside PCMCI+."""
