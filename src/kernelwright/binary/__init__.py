"""What a library holds and needs. Nothing here executes the file that it reads."""
