- id: kernelwright-prepush
  name: kernelwright pre-push check
  description: Compiles what the pushed commits affect, for each configured backend.
  entry: kernelwright check.prepush
  language: python
  minimum_pre_commit_version: "3.2.0"
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  verbose: true
