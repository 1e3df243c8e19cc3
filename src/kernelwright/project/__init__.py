"""Each way to describe an extension, read into one Project."""
