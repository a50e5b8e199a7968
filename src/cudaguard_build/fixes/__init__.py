"""Merges edits into one fix, tries it, and spells it for CMake or a shell."""
