"""An installed package has CudaGuard.cmake here. scikit-build-core puts this folder on the module path."""
