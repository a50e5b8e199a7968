"""An installed package has CudaGuard.cmake here. scikit-build-core puts this directory on the module path."""
