"""The report for people: what will happen, the evidence, and last the fix to paste."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence

from ..report import PASTE, STAGES, Confirmation, Finding, Fix, Report, WheelRow
from .closing_line import closing_line, joined
from .options import explain_options

_MAX_IN_FULL = 3
_CONTROL_CODE = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def text(report: Report) -> str:
    """Return the whole report. Errors and warnings come first, and their fix last."""
    notes = [line for each in report.findings if each.severity == "note" for line in brief(each)]
    notes += map(confirmed, report.confirmations)
    notes += _skipped_lines(report)
    notes += [closing_line(report)] if needs_closing_line(report) else []
    blocks = [image_lines(report), _problem_lines(report), *_tables(report), notes, _remedy_lines(report)]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def image_lines(report: Report) -> list[str]:
    """Return what an image needs of its host."""
    if not (image := report.image):
        return []
    cuda = f"CUDA {image.release or image.cuda}" if image.cuda else ""
    needs = " and ".join(
        filter(None, [cuda, image.lowest_driver and f"driver {image.lowest_driver} or later"])
    )
    subject = f"the image ({image.platform})"
    lines = [f"{subject} needs {needs}" if needs else f"no need of a CUDA release was found in {subject}"]
    for needs_ptx, label in (False, "its GPU code runs on"), (True, "through PTX, it runs on"):
        if gpus := [f"{x.architecture} ({x.example})" for x in image.gpus or () if x.needs_ptx == needs_ptx]:
            lines.append(f"{label} {', '.join(gpus)}")
    return [*lines, "no common GPU runs all of its GPU code"] if image.gpus == () else lines


def _skipped_lines(report: Report) -> Iterator[str]:
    """Yield what was skipped. Checks that are skipped for one reason share a line."""
    skipped = (each for each in report.skipped if each.code != "fix")
    for reason, alike in itertools.groupby(skipped, lambda each: each.reason):
        codes = [each.code for each in alike]
        groups = codes if set(codes) & set(STAGES) else [", ".join(codes)]
        yield from (f"skipped {each}: {reason}" for each in groups)


def needs_closing_line(report: Report) -> bool:
    """Return whether the errors and warnings, if any, do not already show the outcome."""
    return report.outcome == "not checked" or all(finding.severity == "note" for finding in report.findings)


def problems(report: Report, override: str | None = None) -> str:
    """Return the errors and warnings, with the fix. `override` says how to continue without it."""
    lines = [*_problem_lines(report), *([override] if override else []), *_remedy_lines(report)]
    return "\n".join(map(printable, lines))


def _problem_lines(report: Report) -> list[str]:
    serious = [finding for finding in report.findings if finding.severity != "note"]
    lines = [x for each in serious[:_MAX_IN_FULL] for x in in_full(each, bool(report.fix), report._command)]
    if rest := serious[_MAX_IN_FULL:]:
        lines += [*map(headline, rest), "  the JSON report has the details of these findings"]
    return lines


def _remedy_lines(report: Report) -> list[str]:
    if report.fix and any(finding.severity != "note" for finding in report.findings):
        return fix_lines(report.fix)
    return [f"no fix was tried: {each.reason}" for each in report.skipped if each.code == "fix"]


def verdict(report: Report) -> str:
    return printable(closing_line(report))


def headline(finding: Finding) -> str:
    return f"{finding.severity}[{finding.code}]: {finding.message}"


def brief(finding: Finding) -> list[str]:
    return [headline(finding), *(f"  hint: {way}" for way in finding.alternatives[:1])]


def notes_to_show(report: Report, codes: Collection[str]) -> list[str]:
    """Return a brief text for each note with one of these codes."""
    notes = (each for each in report.findings if each.code in codes)
    return ["\n".join(map(printable, brief(each))) for each in notes]


def in_full(finding: Finding, has_fix: bool, command: str | None) -> Iterator[str]:
    """Yield the lines of a finding. `command` starts the guard, if the user can do that."""
    yield headline(finding)
    rows = [
        ("", f"  {x.text}") if x.label == PASTE else (x.label.ljust(11), x.text) for x in finding.evidence
    ]
    yield from _columns(rows, "  ", " ")
    if finding.search:
        yield f"  {finding.searcher} will search"
        yield from _columns([(place.rule, place.where, place.result) for place in finding.search], "    ")
    if finding.symptom:
        yield f"  you would see: {finding.symptom}"
    for index, way in enumerate(finding.alternatives):
        yield f"  {'alternative' if has_fix or index else 'hint'}: {way}"
    if command:
        yield f"  more info: {command} explain {finding.code}"


def fix_lines(fix: Fix) -> list[str]:
    untried = "not verified" if fix.unfixed else "not tried here"
    heading = f"checked for {joined(fix.verified)}" if fix.verified else untried
    heading += f"; partial: {joined(fix.unfixed)} will remain" if fix.unfixed else ""
    commands = fix.dockerfile or fix._shown or fix.shell
    return [
        *(f"note: in the fix below, {sentence}" for sentence in explain_options(commands)),
        f"fix ({heading}): {fix.summary}",
        *(f"  {line}" for line in commands.splitlines()),
    ]


def printable(line: str) -> str:
    return _CONTROL_CODE.sub(lambda match: f"\\x{ord(match[0]):02x}", line)


def confirmed(result: Confirmation) -> str:
    outcome = f"works {result.output}".rstrip() if result.works else f"fails with {result.output}"
    if result.works_after_fix is not None:
        outcome += "; works after the fix" if result.works_after_fix else "; still fails after the fix"
    return f"{'confirmed' if result.held else 'not as predicted'}: `{result.statement}` {outcome}"


def _tables(report: Report) -> list[list[str]]:
    requirements = [line for each in (*report.files, *report.wheels) for line in _requirements(each)]
    return [_package_table(report), requirements, _cuda_table(report), _engine_table(report)]


def _engine_table(report: Report) -> list[str]:
    rows = [(x.name, f"set up for {joined(x.options)}" if x.options else x.status) for x in report.engines]
    return [*_columns([("engine", "GPU access"), *rows], "")] if rows else []


def _package_table(report: Report) -> list[str]:
    rows = []
    for package in report.packages:
        status = f"broken ({package.reason})" if package.status == "broken" else package.status
        rows.append((package.name, package.version or "?", package.cuda or "-", status))
    return [*_columns([("package", "version", "CUDA", "status"), *rows], "")] if rows else []


def _cuda_table(report: Report) -> list[str]:
    rows = []
    for toolkit in report.toolkits:
        name, path = ("nvcc", toolkit.nvcc) if toolkit.nvcc else ("toolkit", toolkit.root)
        found_by = toolkit.found_by + (", used by builds" if toolkit.used else "")
        rows.append((name, toolkit.version or "?", path, found_by))
    rows += [
        (each.name, each.version or "?", each.path, each.found_by or "")
        if each.path
        else (each.name, "-", "not found", each.found_by or "")
        for each in report.libraries
        # Packages bring their own copies, so the loader need not find one. The driver is the machine's.
        if each.path or not report.packages or each.name.startswith(("libcuda.", "nvcuda."))
    ]
    return [*_columns([("component", "version", "path", "found through"), *rows], "")] if rows else []


def _requirements(wheel: WheelRow) -> Iterator[str]:
    if wheel.cuda:
        needs = f"needs CUDA {wheel.release or wheel.cuda} and driver {wheel.lowest_driver or '?'}"
    else:
        needs = "does not require a particular CUDA version"
    whole, partly = " ".join(wheel.architectures), " ".join(wheel.partial_architectures)
    if whole:
        code = f"its GPU code is for {whole}" + (partly and f", and partly for {partly}")
    else:
        code = f"parts of its GPU code are for {partly}" if partly else "it has no GPU code"
    yield f"{wheel.path} {needs}; {code}"
    if names := [
        x.name + (f" ({', '.join(x.versions)})" if x.versions else "") for x in wheel.system_libraries
    ]:
        yield f"  the target machine must also have {', '.join(names)}"


def _columns(rows: Sequence[Sequence[str]], indent: str, gap: str = "  ") -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield indent + gap.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
