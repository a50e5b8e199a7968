"""The table of an environment's CUDA packages, which a report starts with."""

from collections.abc import Iterator

from ..report import PackageRow, Report
from ..simulate.hooks import hook_for
from ..simulate.result import Simulation


def package_rows(report: Report, simulation: Simulation) -> Iterator[PackageRow]:
    """Yield a row for each package that the report names: torch first, and then by name."""
    if not (imports := simulation.imports):
        return
    reasons: dict[str, str | None] = {}
    for row in (each for each in report.coverage if each.kind == "package"):
        for name in row.names:
            # The rows of the load come first. Only a hook knows that what follows them is a minor part.
            if name not in reasons or not (reasons[name] or hook_for(simulation.machine, name).names):
                reasons[name] = row.reason
    problems = [each for each in report.findings if each.severity != "note"]
    for name in (name for each in problems for name in each.packages if name in imports.packages):
        reasons.setdefault(name, None)
    for name in sorted(reasons, key=lambda name: (name != "torch", name)):
        package, cuda = imports.packages.get(name), imports.built_for(name)
        version = package.version if package else None
        if code := next((each.code for each in problems if name in each.packages), None):
            yield PackageRow(name, version, cuda, "broken", code)
        else:
            yield PackageRow(name, version, cuda, "skipped" if reasons[name] else "fine", reasons[name])
