"""Tables that break the assumptions of causal discovery, as real ones do.

Nothing here imports firstcause, so these tables are independent of the simulator that it is
trained and tested on.
"""
