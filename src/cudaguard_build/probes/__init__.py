"""The three things that `probe` can be pointed at. A probe imports only the one that it needs."""
