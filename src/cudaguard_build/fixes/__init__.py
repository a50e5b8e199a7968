"""Merges edits into one fix, tries it, and formats it for CMake or a shell."""
