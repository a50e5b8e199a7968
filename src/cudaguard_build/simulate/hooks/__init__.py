"""One module for each Python package that loads CUDA in a way of its own."""
