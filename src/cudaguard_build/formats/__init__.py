"""Readers for one ELF or PE file."""
