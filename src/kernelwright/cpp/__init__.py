"""C and C++ text without a compiler: the lexer of directives, and the search for headers."""
