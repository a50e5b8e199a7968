"""Reads a container image without running it, and models how NVIDIA's runtime starts it."""
