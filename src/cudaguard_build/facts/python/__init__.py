"""Reads a Python environment, and plays its imports on the loader model. Imports nothing of it."""
