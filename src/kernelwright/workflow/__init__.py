"""The steps that stages, `kernelwright.load` and the Nox sessions share."""
