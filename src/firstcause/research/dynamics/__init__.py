"""The studies of "Causal In-Context Learning in Transformers", by Gao, Kocaoglu and Song."""
