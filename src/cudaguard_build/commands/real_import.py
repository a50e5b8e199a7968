"""Runs a statement in the user's interpreter, and asks that process what it has loaded."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..credentials import quotation
from ..errors import CannotCheck
from ..local_files import read_text, temporary_dir
from ..machine.machine import Machine

Question = tuple[str, str | None]  # whether a library is loaded, or whether a symbol resolves for it

_TIME_LIMIT = 300
_IGNORE_WORKING_DIRECTORY = "import sys; sys.path[:] = filter(None, sys.path)"
# It runs after the statement, and loads nothing. The answers go to a file, as an import may print anything.
_ASK = """
def _holds(library, symbol):
    import ctypes, os
    if os.name == "nt":
        handle_of = ctypes.WinDLL("kernel32").GetModuleHandleW
        handle_of.restype = ctypes.c_void_p
        return not symbol and bool(handle_of(os.path.basename(library)))
    try:
        handle = ctypes.CDLL(library, os.RTLD_NOLOAD)
    except OSError:
        return False
    return not symbol or any(_defines(each, symbol) for each in (handle, ctypes.CDLL(None)))

def _defines(handle, symbol):
    try:
        return handle[symbol] is not None
    except AttributeError:
        return False

try:
    import ast
    with open({path!a}, "r+") as _file:
        _answers = [int(_holds(*each)) for each in ast.literal_eval(_file.read())]
        _file.seek(0), _file.truncate(), _file.write("".join(map(str, _answers)))
except Exception:
    pass
"""


class RealRun(NamedTuple):
    works: bool
    output: str  # the last line of its error
    confirmed: frozenset[Question] = frozenset()  # those that were answered with yes


def run_statement(
    machine: Machine, python: str, statement: str, *, isolate: bool, questions: Sequence[Question] = ()
) -> RealRun:
    """Run a statement, and then ask the questions. `isolate` gives Triton a temporary cache."""
    with temporary_dir() as scratch:
        machine = machine.changed({"TRITON_CACHE_DIR": scratch} if isolate else {})
        machine = replace(machine, time_limit=_TIME_LIMIT, runs_users_code=True)
        code, path = f"{_IGNORE_WORKING_DIRECTORY}; {statement}", os.path.join(scratch, "questions")
        if questions:
            with open(path, "w") as file:
                file.write(ascii(list(questions)))
            code += _ASK.format(path=path)
        try:
            done = machine.run([python, "-B", "-c", code])
        except CannotCheck as reason:
            return RealRun(False, str(reason))
        answers = read_text(path)
    if done.status:
        return RealRun(False, quotation(done.stderr.strip().rpartition("\n")[2], 500))
    pairs = zip(questions, answers if answers.isdigit() else "", strict=False)
    return RealRun(True, "", frozenset(question for question, answer in pairs if answer == "1"))
