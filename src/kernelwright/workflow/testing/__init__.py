"""What test.run needs: the built modules where tests import them, and what the tests did."""
