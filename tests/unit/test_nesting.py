"""Deeply nested input gets the right result, or a refusal that names the limit."""

import os
import subprocess

import pytest
from support.sandbox import findings

import cudaguard_build
from cudaguard_build import cli
from cudaguard_build.builds.cmake.predict.expressions import Context, evaluate
from cudaguard_build.builds.cmake.predict.graph import Unsure, certain
from cudaguard_build.builds.cmake.presets import binary_dir, read_preset
from cudaguard_build.errors import CannotCheck
from cudaguard_build.filesystem import LOCAL
from cudaguard_build.inputs.wheel import Wheel

DEPTH = 1200


def probe(path):
    return cudaguard_build.probe(path, env={"PATH": "/nowhere"}).to_dict()


def test_a_deep_directory(world):
    library, deepest = world.library("libcudart.so.13"), world.root.joinpath(*["d"] * DEPTH)
    subprocess.run(["mkdir", "-p", deepest], check=True)
    try:
        (deepest / library.name).write_bytes(library.read_bytes()[:6000])
        assert findings(probe(world.root / "d")) == [("error", "file-damaged", "load")]
    finally:
        subprocess.run(["rm", "-r", world.root / "d"], check=True)  # pytest's own cleanup would recurse


def test_walk_agrees_with_the_standard_library(world):
    for name in "a/b/file", "a/c/file", "d/file":
        world.path(name).touch()
    (world.root / "a/loop").symlink_to(world.root)
    assert sorted(LOCAL.walk(str(world.root))) == sorted(
        (top, sorted(a), sorted(b)) for top, a, b in os.walk(world.root)
    )


def test_a_long_chain_of_libraries(world):
    below = world.library("lib0000.so").read_bytes()
    template = world.library("libTOPS.so", "", "-Wl,--no-as-needed,-rpath,$ORIGIN", "lib0000.so").read_bytes()
    for number in range(1, DEPTH):
        below = template.replace(b"lib0000", b"lib%04d" % (number - 1)).replace(b"TOPS", b"%04d" % number)
        (top := world.root / f"lib{number:04}.so").write_bytes(below)
    assert probe(top)["outcome"] == "passed"
    (world.root / "lib0000.so").unlink()
    assert findings(probe(top)) == [("error", "library-unreachable", "load")]


def test_nested_generator_expressions():
    def nested(depth):
        return evaluate("$<1:" * depth + "cudart" + ">" * depth, Context("Release", str))

    assert nested(100) == ["cudart"]
    with pytest.raises(Unsure, match="over 100 levels"):
        certain(nested(DEPTH))


def test_nested_presets(tmp_path):
    (tmp_path / "CMakePresets.json").write_text('{"vendor": ' + "[" * 200_000 + "]" * 200_000 + "}")
    with pytest.raises(CannotCheck, match="nested too deeply"):
        read_preset(str(tmp_path), "default")
    assert binary_dir(str(tmp_path), "configure", "default", {}) is None


def test_a_nested_requirement_of_a_wheel():
    marker = "(" * DEPTH + "os_name == 'posix'" + ")" * DEPTH
    assert Wheel(declared=(f"numpy; {marker}", "torch")).dependencies[-1] == "torch"


def test_any_other_nesting_is_refused_in_one_line(monkeypatch, capsys):
    def endless(*arguments):
        return endless(*arguments)

    monkeypatch.setattr("cudaguard_build.commands.probe_paths.read_paths", endless)
    monkeypatch.setattr("gc.freeze", list)
    assert cli.main(["probe", "anything"]) == 2
    assert "nested too deeply" in capsys.readouterr().err
