"""Each signature is run on its examples, in each setting that its advice tells apart."""

import io
import re
from pathlib import Path

import pytest
from support.log_examples import EXAMPLES

from cudaguard_build.checks import CHECKS
from cudaguard_build.logs import deductions, signatures
from cudaguard_build.logs.clue import Clue
from cudaguard_build.logs.clues import find_clues
from cudaguard_build.logs.explain import explain
from cudaguard_build.logs.facts import FACTS
from cudaguard_build.logs.patterns import Pattern, Text
from cudaguard_build.logs.signatures import SIGNATURES
from cudaguard_build.logs.stream import windows

LINES = [(kind, line) for kind, lines in EXAMPLES.items() for line in lines]
CAUSES = [cause for each in SIGNATURES.values() for cause in each.causes]


def clues_of(log):
    return find_clues(io.BytesIO(log.encode()))


@pytest.mark.parametrize(("kind", "line"), LINES)
def test_an_example_gets_one_finding_with_no_hole(kind, line):
    clues = clues_of(line)
    assert kind in [clue.kind for clue in clues]
    for setting in [], ["windows"], ["cmake"], ["python", "torch-build"], ["podman"], ["driver-works"]:
        (finding,) = explain([*clues, *map(Clue, setting)])
        assert finding.code == SIGNATURES[kind].code and finding.code in CHECKS
        assert "cause 1" in [each.label for each in finding.evidence], setting
        for sentence in finding.message, *(each.text for each in finding.evidence):
            assert not re.search(r"(?<!\$)\{|\[\[|  | [,;.]( |$)| \(\)| $", sentence), sentence


@pytest.mark.parametrize("kind", SIGNATURES)
def test_each_pattern_has_an_example(kind):
    signature = SIGNATURES[kind]
    assert signature.source and EXAMPLES[kind] and set(signature.hides) <= SIGNATURES.keys()
    texts = [Text(window) for line in EXAMPLES[kind] for window in windows(io.BytesIO(line.encode()))]
    for pattern in signature.says:
        assert any(any(Pattern(pattern).matches(text)) for text in texts), pattern


@pytest.mark.parametrize("width", [80, 120])
@pytest.mark.parametrize("kind", SIGNATURES)
def test_a_terminal_may_cut_an_example_anywhere(kind, width):
    line = EXAMPLES[kind][0].replace("\n", " ")
    for start in range(width - min(len(line), width - 2) + 1, width, 7):
        whole = f"{'=' * (start - 1)} {line}"
        cut = "\n".join(re.findall(f".{{1,{width}}}", whole))
        assert explain(clues_of(f"$ make\n{cut}\n")) == explain(clues_of(f"$ make\n{whole}\n")), cut


def test_conditions_and_sentences_name_only_facts_that_exist():
    """A misspelled name would silently remove its cause."""
    code = "".join(each.read_text() for each in Path(deductions.__file__).parent.glob("*.py"))
    groups = re.findall(r"\(\?P<(\w+)>", " ".join(x for each in SIGNATURES.values() for x in each.says))
    known = {re.sub("[A-Z]", r"_\g<0>", each).lower() for each in groups}
    known |= {each.replace("-", "_") for each in re.findall(r'"([\w-]+)"', code)}
    conditions = " ".join(each.when for each in (*CAUSES, *SIGNATURES.values()))
    sentences = " ".join([*(x.what + x.remedy for x in CAUSES), *(x.proves for x in SIGNATURES.values())])
    assert {*re.findall(r"[a-z]\w*", conditions), *re.findall(r"\{(\w+)}", sentences)} - known == set()


def test_no_sentence_holds_a_command():
    command = (
        r"\b(export|unset|sudo|modprobe|rmmod|systemctl|nvidia-ctk|ln -s|(pip|conda|apt) (un)?install)\b"
    )
    assert [each.remedy for each in CAUSES if re.search(command, each.what + each.remedy)] == []


def test_no_two_families_share_a_name():
    assert sum(len(family.SIGNATURES) for family in signatures._FAMILIES) == len(SIGNATURES)


def test_one_log_does_not_remember_the_disk_for_the_next(tmp_path):
    program = tmp_path / "my tools/app"
    log = f"{program}: error while loading shared libraries: libcudart.so.13: cannot open shared object file"
    assert next(x for x in find_clues(io.BytesIO(log.encode())) if x.path).path == "tools/app"
    program.parent.mkdir()
    program.touch()
    assert next(x for x in find_clues(io.BytesIO(log.encode())) if x.path).path == str(program)


def test_no_fact_has_the_name_of_a_signature():
    """Both are kinds of clue, so the mere mention of a package would be a finding."""
    assert not FACTS.keys() & SIGNATURES.keys()
