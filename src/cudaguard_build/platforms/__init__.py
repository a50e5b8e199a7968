"""Linux and Windows: their loaders and linkers, their toolkit layouts, and whatever else differs."""
