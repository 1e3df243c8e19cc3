"""The rules for C++ and CUDA sources, one to a module. A new one needs no entry anywhere else.

Each has `find(program)`, which yields problems, and examples, which the tests run:

- `FIXED` pairs code that it finds with what port.fix makes of it, less any include of its header;
- `LEFT` is code that it finds, and that needs a manual fix;
- `FINE` is code that no rule may find.
"""
