"""What a build script imports from here in the place of torch's own."""
