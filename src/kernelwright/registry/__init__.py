"""Declares stages, runs them, and makes an Invoke task of each."""
