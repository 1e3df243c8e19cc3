"""The rules for what an earlier port.fix wrote. Each has `find(tree, program, headers)`."""
