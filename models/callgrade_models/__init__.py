"""The shipped model folders. Data only."""
