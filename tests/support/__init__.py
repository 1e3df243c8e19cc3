"""What the tests share, one job a module."""
