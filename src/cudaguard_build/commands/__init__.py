"""Puts the steps together: input, simulation, checks, fix and report."""
