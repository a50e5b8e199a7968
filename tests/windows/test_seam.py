"""Running tools, the time limit, `run` and the account's variables, on Windows."""

import pytest
from support.windows import IS_NATIVE, spell
from support.windows_cases import MAIN, USES_CUDART, codes, cudart_lib
from support.windows_parts import link

from cudaguard_build.native.command_line import command_line

LIMITS = """
import os, sys, time
from cudaguard_build.deadline import TimeIsUp, time_limit
from cudaguard_build.errors import CannotCheck
from cudaguard_build.platforms.local import local_machine
from dataclasses import replace

host = replace(local_machine({**os.environ, "Mixed": "1"}), time_limit=3)
assert host.env["MIXED"] == "1" and "mixed" not in host.changed({"mixeD": None}).env
assert not host.which("nvidia-smi")  # which lies in the working folder
child = "import time; time.sleep(6); open('survived', 'w')"
parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
for code in parent, "while True: print('x' * 1000000)":
    try:
        replace(host, time_limit=3 if code is parent else 60).run([sys.executable, "-c", code])
    except CannotCheck as reason:
        print(reason)
try:
    with time_limit(1):
        host.run([sys.executable, "-c", "import time; time.sleep(60)"])
except TimeIsUp as reason:
    print(reason)
time.sleep(4)
"""
READS_PATH = """
import winreg
with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
    print(ascii(winreg.QueryValueEx(key, "Path")))
"""


def test_a_tool_and_its_children_end_at_the_limits(user):
    user.write("nvidia-smi.exe")
    done = user.run(user.python, user.write("limits.py", LIMITS))
    hung, flooded, late = done.stdout.splitlines()
    assert "did not answer in 3 s" in hung and "has over" in flooded and "timed out after 1 s" in late
    assert not (user.home / "survived").exists()


def test_run_explains_a_program_that_ends_without_a_word(user):
    root, app = user.toolkit("12.9"), link(user.home / "app.exe", USES_CUDART + MAIN, cudart_lib())
    command = [spell(user.python), "-m", "cudaguard_build", "run", "app"]
    script = (
        f"import subprocess; print(hex(subprocess.call({command!r})))"  # Wine keeps only a status's low byte
    )
    done = user.run(user.python, user.write("outer.py", script))
    assert done.stdout.strip() == "0xc0000135" and codes(done.stderr) == ["error[library-unreachable]"]
    user.path.append(root / "bin")
    done = user.cudaguard("run", "--", app)
    assert (done.returncode, done.stdout, done.stderr) == (0, "works 12090", "")


def test_a_percent_sign_is_escaped_only_for_a_batch_file():
    assert command_line(["a.CMD", "%PATH%"]) == 'a.CMD "%%cd:~,%PATH%%cd:~,%"'
    assert command_line(["cmd", "/c", "echo", "%PATH%"]) == 'cmd /c echo "%PATH%"'
    assert command_line(["a.exe", "%PATH%"]) == "a.exe %PATH%"


@pytest.mark.skipif(not IS_NATIVE, reason="Wine's cmd expands the value of %1 again, so nothing escapes it")
def test_a_batch_file_gets_its_percent_signs(user):
    user.write("arguments.bat", "@echo [%1] [%2]\n")
    done = user.cudaguard("run", "--", "arguments.bat", "%%SystemRoot%%", "50%%")  # typed in a batch file
    assert '["%SystemRoot%"] ["50%"]' in done.stdout


def test_a_batch_file_gets_its_arguments_whole(user):
    user.write("arguments.bat", "@echo [%1] [%2]\n")
    done = user.cudaguard(
        "run", "--", "arguments.bat", f"numpy>{user.write('mine.txt', 'mine').name}", "-DA=75;86"
    )
    assert done.stdout.strip() == '["numpy>mine.txt"] ["-DA=75;86"]'
    assert (user.home / "mine.txt").read_text() == "mine"
    shim = user.write("python.bat", f'@"{spell(user.python)}" %*\n')
    assert user.probe("--python", shim)["outcome"] == "passed"


@pytest.mark.wine_only
def test_remember_keeps_a_long_path_as_it_is_stored(user):
    old = ";".join([r"%USERPROFILE%\bin", *(rf"C:\tool number {n}" for n in range(200))])
    script = READS_PATH.replace(
        "    print(", f"    winreg.SetValueEx(key, 'Path', 0, 2, {old!r})\n    print("
    )
    user.run(user.python, user.write("set.py", script))
    for _ in range(2):
        done = user.cudaguard("remember", "PATH", user.site)
    assert "already" in done.stdout and user.cudaguard("remember", "PATH", "gone").returncode == 2
    stored = user.run(user.python, user.write("get.py", READS_PATH)).stdout
    assert stored.strip() == ascii((f"{old};{spell(user.site)}", 2))
