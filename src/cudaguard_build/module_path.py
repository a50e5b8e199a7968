"""Where CudaGuard.cmake is, for each way of installing this package."""

import sys
from pathlib import Path


def cmake_module() -> Path:
    """Return the path of CudaGuard.cmake."""
    package = Path(__file__).absolute().parent
    # An editable install keeps the module in site-packages, where it can determine which Python to run.
    homes = [package, *(Path(entry, package.name) for entry in sys.path), package.parent.parent]
    return next(path for home in homes if (path := home / "cmake/CudaGuard.cmake").is_file()).absolute()
