"""Names the package and version that provide a missing library."""

import re
from collections.abc import Iterator, Mapping, Sequence

from ... import catalog
from ...python_env.distributions import Package
from ...simulate.result import Simulation
from .evidence import listed
from .failed_searches import FailedSearch
from .package_fixes import cuda_major, extras_with


def how_to_provide(simulation: Simulation, lead: FailedSearch, names: Sequence[str]) -> Iterator[str]:
    """Yield what to install for libraries of which no copy exists."""
    imports, shared = simulation.imports, cuda_major(simulation.imports, lead)
    majors = {name: min(own) if len(own := catalog.majors(name)) == 1 else shared for name in names}
    user = imports.packages.get(lead.outcome.package or "") if imports else None
    if imports and user and (extras := extras_with(imports, user, majors)):
        yield f"install {user.name}[{','.join(extras)}]=={user.version}, which brings {listed(names)}"
        return
    by_provider: dict[str, list[str]] = {}
    for name, major in majors.items():
        by_provider.setdefault(_provider(name, major, is_for_python=bool(user)), []).append(name)
    unknown = by_provider.pop("", [])
    if by_provider:
        known = [name for own in by_provider.values() for name in own]
        yield f"install {', '.join(by_provider)} for {listed(known)}"
    if imports and user:
        yield from _conflicts(imports.packages, user, majors)
    if unknown:
        yield f"install the software that provides {listed(unknown)}"


def _provider(name: str, major: int, *, is_for_python: bool) -> str:
    """Return NVIDIA's wheel or product that has a library, or an empty string for any other library."""
    library, number = catalog.library_of(name), re.search(r"(?:\.so\.|_)(\d+)", name)
    if not library or library.comes_with == "driver":
        return "NVIDIA's driver" if library else ""
    wheel, series = catalog.wheel_of(name, major), catalog.wheel_series(name, major)
    if wheel and series and (is_for_python or library.comes_with == "add-on"):
        return f"{wheel[0]}=={series}.*"
    if library.comes_with == "toolkit":
        # Before CUDA 11, a SONAME has the toolkit's release.
        old = re.search(r"\.so\.((?:[89]|10)\.\d)$", name)
        release = old[1] if old else " or ".join(map(str, sorted(catalog.majors(name)))) or str(major)
        return f"the CUDA {release} toolkit"
    return f"NVIDIA's {library.product or library.stem}" + (f" {number[1]}" if number else "")


def _conflicts(packages: Mapping[str, Package], user: Package, majors: Mapping[str, int]) -> Iterator[str]:
    """Yield an alternative for each wheel that is installed in another series than the one that is needed."""
    wanted = {
        (x[0], catalog.wheel_series(*each)) for each in majors.items() if (x := catalog.wheel_of(*each))
    }
    for name, series in sorted((name, series) for name, series in wanted if series):
        if (present := packages.get(name)) and not present.version.startswith(f"{series}."):
            yield f"to keep {name} {present.version}, install a release of {user.name} that was built for it"
