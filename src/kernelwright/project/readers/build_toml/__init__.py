"""The `build.toml` of Hugging Face's kernel-builder, editions 2 to 6."""
