"""On the module path in place of the settings hook, where this package was built by Python 3.10."""
