"""Reads PE files."""
