"""Editable installs, made by the real build backends, of an extension for a torch that is then upgraded."""

import pytest
from support.sandbox import findings
from support.world import World

SOURCE = """
#include "{torch}/api.h"
void *wanted = API;
static struct {{ long references, head[4]; const char *name; long rest[7]; }} module = {{1, {{0}}, "_C"}};
void *PyModule_Create2(void *, int);
__attribute__((visibility("default"))) void *PyInit__C(void) {{ return PyModule_Create2(&module, 3); }}
"""
SETUP_PY = """
from setuptools import Extension, setup
link = ["-Wl,--no-as-needed", "-L{torch}/lib", "-lc10"]
module = Extension({module!r}, ["c.c"], extra_link_args=link, depends=["{torch}/api.h"])
setup(name="my-ops", version="1", packages=["myops"], package_dir={places!r}, ext_modules=[module])
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "{}"\n[project]\nname = "my-ops"\nversion = "1"\n'
CMAKE = """
cmake_minimum_required(VERSION 3.22)
project(ops C)
add_library(_C MODULE c.c)
set_target_properties(_C PROPERTIES PREFIX "")
target_link_libraries(_C -Wl,--no-as-needed -L{torch}/lib c10)
install(TARGETS _C DESTINATION myops)
"""
MESON = """
project('ops', 'c')
python = import('python').find_installation(pure: false)
link = ['-Wl,--no-as-needed', '-L{torch}/lib', '-lc10']
python.extension_module('_C', 'c.c', link_args: link, subdir: 'myops', install: true)
python.install_sources('myops/__init__.py', subdir: 'myops')
"""


def set_torchs_api(venv, name):
    symbol = f"_ZN3c10{len(name)}{name}Ev"
    venv.world.library("torch/lib/libc10.so", f"void {symbol}() {{}}")
    venv.write("torch/api.h", f"void {symbol}();\n#define API {symbol}\n")


def install(venv, files, *options, package="myops", imports="from . import _C", module="", places=None):
    """Install the project, see that it works, and then change torch under it."""
    venv.add_torch()
    set_torchs_api(venv, "older")
    project = World(venv.sandbox.home / "project")
    for name, text in {"c.c": SOURCE, f"{package}/__init__.py": f"import torch\n{imports}", **files}.items():
        project.path(name).write_text(text.format(torch=venv.site / "torch", module=module, places=places))
    pip = venv.python, "-m", "pip", "install", "--no-build-isolation", "-e", "."
    venv.sandbox.ok(
        *((venv.python, "setup.py", "develop") if "develop" in options else (*pip, *options)),
        cwd=project.root,
    )
    report = venv.probe()
    assert (venv.error_of("import myops"), findings(report)) == (None, [])
    assert ("my-ops", "fine") in [(row["name"], row["status"]) for row in report["packages"]]
    set_torchs_api(venv, "newer")


def fails_until_rebuilt(venv):
    report = venv.probe()
    assert "undefined symbol" in venv.error_of("import myops")
    assert findings(report) == [("error", "torch-mismatch", "load")]
    assert report["findings"][0]["packages"] == ["my-ops"]
    assert report["fix"]["commands"][0][-2:] == ["--editable", (venv.sandbox.home / "project").as_uri()]
    venv.sandbox.paste(report["fix"])
    assert (venv.error_of("import myops"), findings(venv.probe())) == (None, [])


@pytest.mark.parametrize("layout", ["flat", "src", "renamed", "top-level module", "strict", "develop"])
def test_setuptools(venv, layout):
    venv.install_whole("pip", "wheel", "setuptools<80" if layout == "develop" else "setuptools")
    options = {"strict": ["-Ceditable_mode=strict"], "develop": ["develop"]}.get(layout, [])
    changes = {
        "src": {"package": "src/myops", "places": {"": "src"}},
        "renamed": {"package": "python", "places": {"myops": "python"}},
        "top-level module": {"module": "_C", "imports": "import _C"},
    }.get(layout, {})
    install(venv, {"setup.py": SETUP_PY}, *options, **{"module": "myops._C", "places": {}, **changes})
    fails_until_rebuilt(venv)


def skbuild_files():
    settings = '[tool.scikit-build]\nwheel.packages = ["myops"]\n'
    return {"pyproject.toml": PYPROJECT.format("scikit_build_core.build") + settings, "CMakeLists.txt": CMAKE}


def test_scikit_build_core(venv):
    venv.install_whole("pip", "scikit-build-core")
    install(venv, skbuild_files())
    fails_until_rebuilt(venv)


@pytest.mark.parametrize("backend", ["scikit-build-core", "meson-python"])
def test_one_that_rebuilds_on_import_is_not_stopped(venv, backend):
    venv.install_whole("pip", backend)
    venv.sandbox.put_first("PATH", venv.python.parent)
    if backend == "meson-python":
        install(venv, {"pyproject.toml": PYPROJECT.format("mesonpy"), "meson.build": MESON})
    else:
        install(venv, skbuild_files(), "-Ceditable.rebuild=true", "-Cbuild-dir=build")
    assert findings(venv.probe()) == [("warning", "torch-mismatch", "load")]
    assert (venv.error_of("import myops"), findings(venv.probe())) == (None, [])


@pytest.mark.parametrize("mapping", ["open('ran', 'w')", "[1]", "{1: 2}", "{'a': '\\0'}", "((("])
def test_an_import_hook_is_never_run(venv, mapping):
    venv.add_torch()
    venv.write("__editable___x_1_finder.py", f"open('ran', 'w')\nMAPPING = {mapping}\n")
    venv.write("x.pth", "import __editable___x_1_finder")
    info = venv.record("x", "1", "__editable___x_1_finder.py", "x.pth")
    (info / "direct_url.json").write_text('{"url": "file:///x", "dir_info": {"editable": true}}')
    report = venv.probe()
    assert (findings(report), report["checked"]) == ([], ["load"]) and not (venv.sandbox.cwd / "ran").exists()
