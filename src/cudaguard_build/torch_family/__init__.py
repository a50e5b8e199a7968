"""The published builds of torch and the packages that are released with it, and the choice among them."""
