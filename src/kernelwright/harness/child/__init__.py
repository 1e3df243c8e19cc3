"""On PYTHONPATH during test.run, so that every Python process of the tests starts with these."""
