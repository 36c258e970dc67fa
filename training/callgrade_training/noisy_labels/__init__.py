"""Training with noisy labels: NLNN, and models of the raters' errors."""
