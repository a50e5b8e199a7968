"""`--confirm` withdraws what a real import disproves, and nothing else."""

import pytest
from support import parts
from support.sandbox import findings
from support.venv import CALLS_CUDART

UNREACHABLE = [("error", "library-unreachable", "load")]


def at_startup(venv, code):
    """Have the interpreter run code that the models do not read."""
    venv.write("startup.pth", f"import ctypes, os, sys; {code}")


def statuses(report):
    return {each["name"]: each["status"] for each in report["packages"]}


@pytest.fixture
def cudart(venv, toolkit):
    """Installs `user`, which needs a cudart that no search finds."""
    path = toolkit / "lib64/libcudart.so.13"
    venv.extension("user", CALLS_CUDART, path)
    venv.record("user", "1.0", "user.*")
    return path


def test_an_import_that_works_is_withdrawn(venv, cudart):
    at_startup(venv, f"ctypes.CDLL({str(cudart)!r})")
    assert findings(venv.probe()) == UNREACHABLE
    report = venv.probe("--confirm")
    assert (findings(report), report["failed"], report["fix"]) == ([], False, None)
    assert statuses(report) == {"user": "fine"}
    assert [(x["predicted_to_work"], x["works"]) for x in report["confirmations"]] == [(False, True)]


def test_what_remains_gets_its_own_fix(venv, cudart):
    at_startup(venv, f"ctypes.CDLL({str(cudart)!r})")
    venv.add_torch()
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(parts.nvjitlink12(1))
    report = venv.probe("--confirm")
    assert findings(report) == [("error", "library-shadowed", "load")]
    assert (statuses(report), report["fix"]["env"]) == (
        {"torch": "broken", "user": "fine"},
        {"LD_LIBRARY_PATH": None},
    )


@pytest.mark.usefixtures("cudart")
def test_an_import_that_works_without_loading_the_file_leaves_a_warning(venv):
    at_startup(venv, "sys.modules['user'] = os")
    report = venv.probe("--confirm")
    assert (findings(report), report["failed"]) == ([("warning", "library-unreachable", "load")], False)


def test_a_symbol_that_is_bound_lazily_is_not_refuted(venv):
    old, new = (parts.cudart12(minor) / "lib/libcudart.so.12" for minor in (1, 4))
    code = "int cudaFuncGetName(); int call() { return cudaFuncGetName(); }"
    module = venv.extension("user", code, new, f"-Wl,-z,lazy,-rpath,{old.parent}")
    venv.record("user", "1.0", "user.*")
    at_startup(venv, "sys.setdlopenflags(os.RTLD_LAZY)")
    assert venv.error_of("import user") is None
    assert "cudaFuncGetName" in venv.error_of(f"import user, ctypes; ctypes.CDLL({str(module)!r}).call()")
    report = venv.probe("--confirm")
    assert report["failed"] and "will fail when it calls" in report["findings"][0]["message"]
    at_startup(venv, f"ctypes.CDLL({str(new)!r})")
    assert findings(venv.probe("--confirm")) == []


def test_mixed_majors_are_not_refuted(venv, toolkit):
    old, new = parts.cudart12(4) / "lib/libcudart.so.12", toolkit / "lib64/libcudart.so.13"
    venv.extension(
        "user", CALLS_CUDART, "-Wl,--no-as-needed", old, new, f"-Wl,-rpath,{old.parent}:{new.parent}"
    )
    venv.record("user", "1.0", "user.*")
    before = findings(venv.probe())
    assert venv.error_of("import user") is None and [code for _, code, _ in before] == ["mixed-majors"]
    assert findings(venv.probe("--confirm")) == before
