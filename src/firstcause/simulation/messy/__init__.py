"""Tables with the faults of real ones. The pair transformer is pretrained on these."""
