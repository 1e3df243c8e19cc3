"""Finding and fetching compilers."""
