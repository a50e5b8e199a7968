"""Reads one ELF file, and never loads it."""
