"""A CUDA header that a source includes, and that the preprocessor does not find."""

from collections.abc import Iterator

from ... import catalog, cuda_headers
from ...edits import PrependPathEntry, Remedy, SetOption
from ...machine.add_ons import installed_copies
from ...machine.compiler_arguments import named_include_directories
from ...machine.toolkit import Toolkit
from ...machine.versions import headers_version
from ...report import Evidence, Finding
from ...simulate.problem import Problem
from ...simulate.result import Simulation
from ...simulate.trial_result import CompileFailure
from .culprits import short
from .install_command import how_to_install, how_to_install_add_on
from .new_toolkit import new_toolkit
from .nvcc import first_error, release, switches


def missing_headers(simulation: Simulation, code: str) -> Iterator[Problem]:
    failures = simulation.trial.compile_failures if simulation.trial else []
    missing = {each.missing_header: each for each in reversed(failures) if each.missing_header}
    if missing:
        yield _problem(simulation, code, sorted(missing.values(), key=lambda each: bool(each.doubt)))


def _problem(simulation: Simulation, code: str, failures: list[CompileFailure]) -> Problem:
    first, build, probe = failures[0], simulation.build, simulation.nvcc_probe
    headers = [each.missing_header for each in failures]
    toolkit = build.compiler or next(iter(simulation.input.toolkits), None)
    evidence = [Evidence("included by", short(each.source, simulation)) for each in failures[:3]]
    home, ways = _home(simulation, toolkit, first), []
    remedies: list[Remedy] = []
    if home:
        evidence.append(Evidence("located in", f"{home}, which is not on the include path"))
        ways = [f"add {home} to the include directories of {first.command.owner}"]
        variable = f"CMAKE_{first.command.language}_STANDARD_INCLUDE_DIRECTORIES"
        if build.origins and not build.origins.directory.value(variable):
            remedies.append((SetOption(variable, home),))
        remedies.append((PrependPathEntry("CPATH", home),))
    elif cuda_headers.package_of(headers[0]) == cuda_headers.SAMPLES:
        ways = ["clone NVIDIA's cuda-samples from GitHub, and add its Common directory to the include path"]
    elif cuda_headers.is_of_an_add_on(headers[0]):
        ways = how_to_install_add_on(simulation.machine, toolkit, cuda_headers.package_of(headers[0]))
    elif toolkit:
        evidence.append(Evidence("not found in", f"{toolkit.root} ({release(toolkit)})"))
        ways = how_to_install(simulation.machine, toolkit, headers)
        remedies += [*switches(simulation, probe), *new_toolkit(simulation, headers)] if probe else ()
    verb = "may" if first.doubt else "will"
    finding = Finding(
        code,
        "error",
        "compile",
        f"{first.command.owner} {verb} not compile: {', '.join(headers)} not found",
        (*evidence, *([Evidence("but", first.doubt)] if first.doubt else [])),
        symptom=first_error(first.output).rpartition("error: ")[2],
        alternatives=tuple(ways),
        targets=tuple(dict.fromkeys(each.command.owner for each in failures)),
    )
    return Problem(finding, tuple(remedies), len(headers), is_doubtful=bool(first.doubt))


def _home(simulation: Simulation, toolkit: Toolkit | None, failure: CompileFailure) -> str | None:
    """Return the header's directory: below one of the command's, in the toolkit, or with its library."""
    machine, header, command = simulation.machine, failure.missing_header, failure.command
    directories = [f"{x}/include" for x, _ in named_include_directories(command.flags, command.directory)]
    directories += [x for each in (toolkit.include_dirs if toolkit else ()) for x in (each, f"{each}/cccl")]
    if toolkit and toolkit.version and catalog.is_cuda_library(stem := cuda_headers.package_of(header)):
        major = toolkit.version[0]
        cache = simulation.build.origins.directory.cache if simulation.build.origins else {}
        named = (x.value for name, x in cache.items() if stem.upper() in name and machine.fs.is_dir(x.value))
        copies = installed_copies(machine, stem, major, [*named, toolkit.root])
        # Another toolkit's directory would bring its runtime headers along.
        fitting = (each.include_directory for each in copies if each.fits(major))
        directories += (each for each in fitting if not headers_version(machine, each))
    return next((each for each in directories if machine.fs.exists(f"{each}/{header}")), None)
