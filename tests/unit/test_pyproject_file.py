"""Without a TOML library, [tool.cudaguard] gives the same settings as with one, or none at all."""

import sys

import pytest
from support.machine import machine_of

from cudaguard_build.settings import load_settings

PLAIN = {
    "one key": '[tool.cudaguard]\nmode = "WARN"',
    "every kind of value": (
        "[project]\nname = 'p'\n\n[tool.cudaguard]  # ours\n# mode = 'OFF'\nrequired = true # why\n"
        "expect-cuda=false\ntarget-driver = 570\n  fail-on = 'warning'\n"
        'ignore = [\n  "a",  # first\n  "b",\n]\ntarget-arch = [86, "RTX 4090"]\n\n[tool.other]\nmode = 1\n'
    ),
    "saved on Windows": '\ufeff[tool.cudaguard]\r\nrequired = true\r\nignore = [\r\n"a"]\r\n[x]\r\n',
    "only a requirement": '[build-system]\nrequires = ["cudaguard-build>=0.2"]\n# see [tool.cudaguard]\n',
}
OTHER_FORMS = [
    '[tool]\ncudaguard = { mode = "WARN" }',
    '[tool]\ncudaguard.mode = "WARN"',
    '[ tool."cudaguard" ]\nmode = "WARN"',
    '[tool.cudaguard]\n"mode" = "WARN"',
    '[tool.cudaguard]\nrequired = true\n"mode" = "WARN"',
]


def load(directory, text):
    (directory / "pyproject.toml").write_bytes(text.encode())
    return load_settings(machine_of({}, str(directory)), ("a", "b"), project=str(directory))


def remove_toml_libraries(monkeypatch):
    for name in "tomllib", "tomli":
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize("text", PLAIN.values(), ids=PLAIN)
def test_a_plain_table_is_read(tmp_path, monkeypatch, text):
    expected = load(tmp_path, text)
    remove_toml_libraries(monkeypatch)
    assert load(tmp_path, text) == expected


@pytest.mark.parametrize("text", OTHER_FORMS)
def test_another_form_is_never_taken_for_no_settings(tmp_path, monkeypatch, text):
    assert load(tmp_path, text).mode == "WARN"
    remove_toml_libraries(monkeypatch)
    with pytest.raises(ModuleNotFoundError):
        load(tmp_path, text)
