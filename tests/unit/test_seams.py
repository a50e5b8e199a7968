"""A new input cannot be forgotten, and a new check, package or library takes one file or row."""

import dataclasses
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support.machine import machine_of
from support.parts import CHECKOUT, call

import cudaguard_build
from cudaguard_build import catalog, protocol
from cudaguard_build.checks import CHECKS
from cudaguard_build.commands.coverage_rows import with_coverage
from cudaguard_build.commands.install_toolkit import installers
from cudaguard_build.inputs.model import CheckInput, NamedFiles, Root
from cudaguard_build.machine.files import Disk
from cudaguard_build.platforms.linux.platform import LINUX
from cudaguard_build.report import Report
from cudaguard_build.settings import Settings
from cudaguard_build.simulate.hooks import all_hooks, hook_for
from cudaguard_build.simulate.inventory import LISTERS, take_inventory
from cudaguard_build.simulate.result import Simulation


def recipe(heading):
    """Return the code under a heading of the developers' manual."""
    page = (CHECKOUT / "docs/developing.md").read_text()
    return re.search(rf"## {heading}\n.*?```python\n(.*?)```", page, re.DOTALL)[1]


def test_no_report_can_be_made_of_an_input_that_the_inventory_does_not_know():
    assert LISTERS.keys() == {field.name for field in dataclasses.fields(CheckInput)}
    wider = dataclasses.make_dataclass("Wider", [("images", tuple, ())], bases=(CheckInput,), frozen=True)
    with pytest.raises(KeyError, match="images"):
        take_inventory(Simulation(wider(machine_of({}, "/")), Disk(machine_of()), Settings()))


def test_a_file_that_no_step_has_simulated_is_skipped(world):
    roots = (Root(str(world.library("libcudnn.so.9"))),)
    items = take_inventory(
        Simulation(CheckInput(machine_of({}, "/"), named=NamedFiles(roots)), Disk(machine_of()), Settings())
    )
    report = with_coverage(Report("x"), items)
    assert (report.outcome, report.checked, [each.code for each in report.skipped]) == (
        "not checked",
        (),
        ["load"],
    )


def test_a_check_and_a_hook_are_one_new_file_each(world):
    package = shutil.copytree(Path(cudaguard_build.__file__).parent, world.root / "copy/cudaguard_build")
    (package / "checks/preload_set.py").write_text(recipe("Adding a check"))
    (package / "simulate/hooks/xgboost.py").write_text(recipe("Adding a package"))
    world.path("copy/xgboost-1.0.dist-info/METADATA").write_text("Name: xgboost\n")
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(package.parent)}
    env["LD_PRELOAD"] = str(world.library("libcudnn.so.9"))
    said = call(sys.executable, "-m", "cudaguard_build", "probe", "--python", sys.executable, env=env)
    assert "warning[preload-set]" in said and "unset LD_PRELOAD" in said
    assert "xgboost: it opens NCCL by name on first use" in said


def test_each_check_is_in_the_file_that_its_code_names():
    assert [each.__name__.rpartition(".")[2].replace("_", "-") for each in CHECKS.values()] == list(CHECKS)


@pytest.mark.parametrize("name", ["torch", "torchvision", "jax-cuda12-plugin", "cupy-cuda12x", "triton"])
def test_a_package_has_one_hook(name):
    assert [hook for hook in all_hooks(LINUX) if re.fullmatch(hook.names, name)] == [
        hook_for(machine_of(), name)
    ]


@pytest.mark.parametrize("library", catalog.LIBRARIES, ids=lambda each: each.stem)
def test_a_row_of_the_catalog_is_found_by_each_of_its_names(library):
    assert catalog.library_of(f"/x/lib{library.stem}.so.1.2") is library
    assert catalog.library_of_component(library.component or library.stem) is library
    assert not library.prefix or catalog.library_of_symbol(f"__{library.prefix}Create") is library
    assert library.sample == "..." or catalog.defines(f"lib{library.stem}.so", library.sample)
    for suffix, majors in library.majors.items():
        assert catalog.majors(f"lib{library.stem}.so.{suffix}") == set(majors)


@pytest.mark.parametrize("name", ["libcurl.so.4", "libcups.so.2", "libcudart_helpers.so", "libnvme.so.1"])
def test_a_name_that_only_looks_like_cudas(name):
    assert not catalog.is_cuda_library(name)


def test_the_wheels_that_a_fix_installs_are_those_of_the_toolkit_extra():
    assert f'["{installers._RATTLER}"]' in (CHECKOUT / "pyproject.toml").read_text()
    assert f'"{catalog.TOOLKIT_WHEELS}' in (CHECKOUT / "pyproject.toml").read_text()


def test_the_launcher_keeps_to_the_protocol():
    launcher = (CHECKOUT / "cmake/CudaGuard/launch.py").read_text()
    assert f"TRY_ANOTHER_INTERPRETER = {protocol.Status.TRY_ANOTHER_PYTHON.value}\n" in launcher


def test_no_file_of_the_module_is_over_300_lines():
    lengths = {path.name: path.read_text().count("\n") for path in CHECKOUT.glob("cmake/**/*.cmake")}
    assert len(lengths) > 5 and max(lengths.values()) <= 300, lengths
