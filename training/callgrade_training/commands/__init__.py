"""The commands that the `train` extra adds to `callgrade`.

Each command imports the training libraries only when it runs, so `--help` works without them.
"""
