"""torch's hipify: which files it translates, and running it."""
