"""`cudaguard install-toolkit`, the only command that uses the network."""
