"""What test.run adds to each Python process of the tests."""
