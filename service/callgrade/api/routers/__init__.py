"""One router for each HTTP resource."""
