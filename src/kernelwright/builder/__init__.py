"""From an extension and a target to a library, through Ninja."""
