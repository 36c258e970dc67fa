"""The experiments of the two papers, one on real crowd annotations, and simulated retraining."""
