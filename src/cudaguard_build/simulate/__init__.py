"""Runs the linker and loader models over an input, and records what that covered."""
