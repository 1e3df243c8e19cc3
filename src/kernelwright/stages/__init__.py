"""Plain functions that yield checks. They print nothing and never exit."""
