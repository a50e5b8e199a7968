"""Turns a simulation's inventory into the report's `coverage`, `checked` and `skipped`."""

from collections.abc import Sequence
from dataclasses import replace

from ..checks.helpers.evidence import with_names
from ..coverage import Item, Weight
from ..report import STAGES, CoverageRow, Report, Skipped
from ..simulate.inventory import take_inventory
from ..simulate.result import Simulation


def items_to_report(simulation: Simulation) -> list[Item]:
    """Return the inventory, weighted by the settings. Nothing counts as checked if the input is in doubt."""
    if doubt := simulation.input.doubt:
        return [Item("link", "build", "", doubt, Weight.LOUD), Item("load", "build", "", doubt, Weight.LOUD)]
    runs_elsewhere, platform = simulation.settings.runtime == "elsewhere", simulation.machine.platform
    unchecked = {**platform.skipped_checks, **platform.partial_checks}.items()
    on_this_platform = [Item("run", "setting", "", why, Weight.MINOR, code) for code, why in unchecked]
    return [
        item._replace(weight=Weight.MINOR)
        if runs_elsewhere and item.stage in ("load", "install") and item.weight is Weight.ESSENTIAL
        else item
        for item in (*take_inventory(simulation), *on_this_platform)
    ]


def with_coverage(report: Report, items: Sequence[Item]) -> Report:
    names: dict[Item, list[str]] = {}
    for item in sorted(items, key=lambda each: STAGES.index(each.stage)):
        names.setdefault(item._replace(name=""), []).extend([item.name] if item.name else ())
    # An item with a code and no name is a remark on one check, and does not get a row.
    rows = [
        CoverageRow(key.stage, key.kind, tuple(group), key.is_checked, key.reason, key.weight > Weight.MINOR)
        for key, group in names.items()
        if group or not key.code
    ]
    partial = {row.stage for row in rows if not row.judged}
    skipped = (
        Skipped(key.code or key.stage, with_names(group, key.reason))
        for key, group in names.items()
        if key.reason
    )
    return replace(
        report,
        coverage=tuple(rows),
        checked=tuple(dict.fromkeys(row.stage for row in rows if row.stage not in partial)),
        skipped=tuple(dict.fromkeys(skipped)),
    )
