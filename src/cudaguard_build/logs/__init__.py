"""Reads a pasted log. Nothing in it is ever run."""
