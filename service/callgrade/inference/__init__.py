"""Model execution, and the array functions that post-process a model's outputs."""
