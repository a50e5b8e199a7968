"""A fix does the same in each real shell."""

import os
import subprocess

import pytest
from support import parts
from support.sandbox import pasted_fix

from cudaguard_build.fixes.plan import COPY, RENAME, Assignment, FixPlan, FromCache
from cudaguard_build.fixes.shell import format_fix

SHELLS = {
    "sh": ["dash"],
    "bash": ["bash"],
    "fish": ["fish", "-N"],
    "tcsh": ["tcsh", "-f"],
    "csh": ["bsd-csh", "-f"],
    "powershell": ["pwsh", "-NoProfile", "-Command", "[Console]::In.ReadToEnd() | Invoke-Expression"],
}
FAMILY = {"bash": "sh", "tcsh": "csh"}
ODD = "a b'c\"d$e`f`!g\\h;*(i){j,k}~#\u2019é\\"


def output_of(shell, plan, env):
    program, *options = SHELLS[shell]
    parts.need(program := str(parts.powershell()) if shell == "powershell" else program)
    lines = format_fix(plan, FAMILY.get(shell, shell), {}).shell
    env = {
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
        **env,
    }
    done = subprocess.run([program, *options], input=f"{lines}\n", env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), lines
    return lines, done.stdout


@pytest.mark.parametrize("shell", SHELLS)
def test_variables(shell):
    old = {"LD_LIBRARY_PATH": "/hunter2:/b", "A": "-DT=hunter2", "B": "hunter2", "GONE": "1"}
    new = {
        "LD_LIBRARY_PATH": "/my cuda:/hunter2:/b",
        "A": "-DT=hunter2 -DX=1",
        "B": f"hunter2 {ODD}",
        "C": ODD,
    }
    changes = tuple(Assignment(name, old.get(name, ""), new.get(name)) for name in {**old, **new})
    lines, said = output_of(shell, FixPlan((), "", (), assignments=changes, commands=(("env",),)), old)
    after = dict(line.split("=", 1) for line in said.splitlines())
    assert "hunter2" not in lines and {name: after.get(name) for name in {**old, **new}} == {
        **new,
        "GONE": None,
    }


@pytest.mark.parametrize("shell", SHELLS)
def test_arguments_and_a_value_from_the_cache(shell, tmp_path):
    cache = tmp_path / "my cache.txt"
    cache.write_text("TOKEN:STRING=hunter2 *;$x\n")
    command = (
        "printf",
        "%s\\n",
        ODD,
        "-UCUDA_*",
        "-DA=1;2",
        "-Tcuda=12.4",
        "",
        FromCache("-DTOKEN=", "TOKEN", str(cache)),
    )
    lines, said = output_of(shell, FixPlan((), "", (), reconfigure=command), {})
    assert "hunter2" not in lines and said.splitlines() == [*command[2:-1], "-DTOKEN=hunter2 *;$x"]


@pytest.mark.parametrize("shell", SHELLS)
def test_flags_from_the_cache_with_one_taken_out_and_one_added(shell, tmp_path):
    cache = tmp_path / "cache.txt"
    cache.write_text("FLAGS:STRING='-DT=hunter2 -gencode=\"arch=a.b/[c]\" -O2 '\n")
    flags = FromCache("-DFLAGS=", "FLAGS", str(cache), " -arch=sm_86", ('-gencode="arch=a.b/[c]" ',), True)
    lines, said = output_of(shell, FixPlan((), "", (), reconfigure=("printf", "%s\\n", flags)), {})
    assert "hunter2" not in lines and said == "-DFLAGS=-DT=hunter2 -O2  -arch=sm_86\n"


def test_powershell_copies_and_renames_files_with_odd_names(tmp_path):
    (source := tmp_path / "it's [1].dll").write_text("a DLL")
    (folder := tmp_path / "my app").mkdir()
    commands = (*COPY, str(source), str(folder)), (*RENAME, str(source), "[1].dll.old")
    output_of("powershell", FixPlan((), "", (), commands=commands), {})
    assert (folder / source.name).read_text() == (tmp_path / "[1].dll.old").read_text() == "a DLL"


def test_what_cmd_cannot_quote_is_spelled_for_powershell():
    fix = format_fix(FixPlan((), "copy", (), commands=((*COPY, "C:\\100%\\a.dll", "C:\\app"),)), "cmd", {})
    assert fix.shell.startswith("Copy-Item") and "PowerShell syntax" in fix.summary


@pytest.mark.usefixtures("driver")
@pytest.mark.parametrize("shell", ["fish", "tcsh"])
def test_people_get_their_own_shell_and_scripts_get_sh(sandbox, toolkit, shell):
    parts.need(shell)
    sandbox.put_first("PATH", toolkit / "bin")
    sandbox.env["SHELL"] = f"/usr/bin/{shell}"
    lines = pasted_fix(sandbox.cudaguard("probe").stdout)["shell"]
    sandbox.ok(*SHELLS[shell], "-c", f"{lines}{' '.join(parts.CUDAGUARD)} probe")
    assert sandbox.probe()["fix"]["shell"].startswith("export ")
    assert sandbox.probe("--shell", shell)["fix"]["shell"] == lines.strip()
    assert "export " in sandbox.cudaguard("probe", "--shell", "bash").stdout


def test_a_stopped_configure_too(project):
    parts.need("tcsh")
    project.sandbox.env |= {"SHELL": "/bin/tcsh", "CUDAHOSTCXX": str(project.source / "g++")}
    (project.source / "g++").write_text('#!/bin/sh\nexec /usr/bin/g++ -U__GNUC__ -D__GNUC__=99 "$@"')
    (project.source / "g++").chmod(0o755)
    assert (
        "setenv CUDAHOSTCXX" in project.stopped() and "export CUDAHOSTCXX" in project.report["fix"]["shell"]
    )
