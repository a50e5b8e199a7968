"""Reads an interpreter and its distributions."""
