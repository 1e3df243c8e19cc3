"""The commands that compile and link, as torch's own loader would write them."""
