"""Models of the linkers and of ld.so. Each search returns its trace."""
