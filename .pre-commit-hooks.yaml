- id: kernelwright-prepush
  name: kernelwright pre-push check
  description: Compiles what the pushed commits affect, for each configured backend.
  entry: kernelwright check.prepush
  language: python
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  verbose: true
