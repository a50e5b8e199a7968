"""The machine that is checked, and what it has: files, toolkits, a driver and GPUs."""
