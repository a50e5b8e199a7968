"""Each signature is run on its own examples, through the word filter that spares most windows its pattern."""

import io
import re

import pytest

from cudaguard_build.checks import CHECKS
from cudaguard_build.logs.clues import find_clues
from cudaguard_build.logs.explain import explain
from cudaguard_build.logs.signatures import SIGNATURES


def alternatives(pattern):
    depth, start = 0, 0
    for token in re.finditer(r"\\.|\[(?:\\.|[^]])*]|[()|]", pattern):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == "|" and not depth:
            yield pattern[start : token.start()]
            start = token.end()
    yield pattern[start:]


@pytest.mark.parametrize(
    ("kind", "line"), [(kind, line) for kind, signature in SIGNATURES.items() for line in signature.examples]
)
def test_an_example_gets_its_finding(kind, line):
    clues = find_clues(io.BytesIO(line.encode()))
    assert [clue.kind for clue in clues] == [kind]
    (finding,) = explain(clues)
    assert finding.code == SIGNATURES[kind].code and finding.code in CHECKS and "{" not in finding.message


@pytest.mark.parametrize("kind", SIGNATURES)
def test_each_alternative_has_an_example(kind):
    signature = SIGNATURES[kind]
    untried = [
        x for x in alternatives(signature.pattern) if not any(re.search(x, y) for y in signature.examples)
    ]
    assert untried == []


def test_one_log_does_not_remember_the_disk_for_the_next(tmp_path):
    program = tmp_path / "my tools/app"
    log = f"{program}: error while loading shared libraries: libcudart.so.13: cannot open shared object file"
    assert find_clues(io.BytesIO(log.encode()))[0].path == "tools/app"
    program.parent.mkdir()
    program.touch()
    assert find_clues(io.BytesIO(log.encode()))[0].path == str(program)
