"""Find the direct causes of a target column in data collected in batches."""
