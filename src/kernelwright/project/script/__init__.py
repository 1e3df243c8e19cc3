"""Reads a setup.py or build.py by running it, with whatever would compile replaced.

In the order in which they act:

- `reader` is the way in. It chooses the script, and the backends to run it for.
- `evaluate` starts `child/describing` in the user's Python, which reports what the script declares.
  `cache` saves that run while nothing that the script looked at has changed.
- `declarations` turns each `CUDAExtension` or `load` into an `Extension`. For `load_inline`,
  `inline` makes files of its strings, and `origins` finds where the user wrote each of their lines.
- `findings` says where the script's own build would differ from ours. It gets line numbers from
  `project/python_file.py`, and from `loads` the calls that the run did not reach.

`project/script_run.py` has the result of a run, and `port/scripts` edits a script.
"""
