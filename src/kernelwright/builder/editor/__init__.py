"""The `compile_commands.json` that an editor reads, for the files as the user wrote them."""
