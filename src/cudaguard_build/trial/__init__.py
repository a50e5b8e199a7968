"""The trial build: the real compile and link commands, run on a few sources in a temporary directory."""
