"""Training runs, from input data to a model bundle."""
