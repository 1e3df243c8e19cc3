"""One module for each rule, with `find(script)` and `EXAMPLES` of text before and after."""
