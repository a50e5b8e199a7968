"""The search for a fix, in a world whose faults are a function of the edits made."""

from cudaguard_build.edits import AddRunpath, DropPathEntry, PrependPathEntry, UseCompiler
from cudaguard_build.errors import CannotCheck
from cudaguard_build.fixes.plan import FixPlan
from cudaguard_build.fixes.search import find_fix
from cudaguard_build.report import Finding
from cudaguard_build.simulate.problem import Problem

A, B, C = (AddRunpath("program", folder) for folder in ("/a", "/b", "/c"))
IN_THE_SHELL = PrependPathEntry("LD_LIBRARY_PATH", "/a")


class Backend:
    """An input is the set of edits. `loses` is an edit that the real build does not keep."""

    def __init__(self, refuses=None, loses=None):
        self.refuses, self.loses, self.trials = refuses, loses, 0

    def input_after(self, edits):
        self.trials += 1
        if self.refuses in edits:
            raise CannotCheck("not here")
        return set(edits)

    def to_plan(self, edits, holds, stages):
        return FixPlan(tuple(edits), "", stages) if holds(set(edits) - {self.loses}) else None


def fault(*remedies, severity="error", code="library-unreachable", stage="link", **rest):
    remedies = tuple(each if isinstance(each, tuple) else (each,) for each in remedies)
    return Problem(Finding(code, severity, stage, "it fails"), remedies, **rest)


def search(faults_after, backend=None, even_notes=False):
    return find_fix(faults_after(set()), faults_after, backend or Backend(), ("link", "install"), even_notes)


def test_a_remedy_that_does_not_work_is_passed_over():
    assert search(lambda made: [] if B in made else [fault(A, B)]).edits == (B,)


def test_one_cure_uncovers_the_next_fault():
    assert search(lambda made: [fault(A)] if A not in made else [] if B in made else [fault(B)]).edits == (
        A,
        B,
    )


def test_an_edit_that_is_not_needed_is_dropped():
    assert search(lambda made: [] if B in made else [fault((A, B, C))]).edits == (B,)


def test_no_fix_is_offered_while_an_error_is_left():
    assert search(lambda made: [fault()] + [fault(A)] * (A not in made)) is None


def test_a_fix_for_the_error_may_leave_a_warning():
    assert search(lambda made: [fault(severity="warning")] + [fault(A)] * (A not in made)).edits == (A,)


def test_a_stage_in_which_a_warning_remains_is_not_verified():
    other = fault(severity="warning", code="symbol-missing")
    plan = search(lambda made: [other] + [fault(A)] * (A not in made))
    assert (plan.verified, plan.unfixed) == (("install",), ("symbol-missing",))


def test_an_error_that_needs_a_new_build_does_not_withhold_the_fix_for_another():
    plan = search(lambda made: [fault(code="arch-uncovered", stage="run")] + [fault(A)] * (A not in made))
    assert (plan.edits, plan.verified, plan.unfixed) == ((A,), ("link", "install"), ("arch-uncovered",))


def test_a_fix_for_a_part_of_a_finding_is_not_verified_at_all():
    plan = search(lambda made: [fault(A, severity="warning", extent=2 if A in made else 3)])
    assert (plan.edits, plan.verified, plan.unfixed) == ((A,), (), ("library-unreachable",))


def test_an_edit_that_lasts_beats_one_to_the_shell():
    assert search(lambda made: [] if made else [fault(IN_THE_SHELL, A)]).edits == (A,)


def test_an_edit_that_takes_other_libraries_away_comes_last():
    dropping = DropPathEntry("LD_LIBRARY_PATH", "/old", loses=("libmpi.so",))
    assert search(lambda made: [] if made else [fault(dropping, IN_THE_SHELL)]).edits == (IN_THE_SHELL,)


def test_a_fix_does_not_bring_about_an_ignored_fault():
    hidden = fault(code="mixed-majors", ignored=True)
    assert search(lambda made: [hidden] * (A in made) if made else [fault(A, B)]).edits == (B,)


def test_a_fix_does_not_lose_the_driver():
    no_driver = fault(code="driver-absent", severity="note")
    assert search(lambda made: [no_driver] if made else [fault(A)]) is None


def test_notes_are_mended_only_on_request():
    def faults_after(made):
        return [] if made else [fault(A, severity="note")]

    assert (search(faults_after), search(faults_after, even_notes=True).edits) == (None, (A,))


def test_an_edit_that_cannot_be_made_here_is_passed_over():
    assert search(lambda made: [] if made else [fault(A, B)], Backend(refuses=A)).edits == (B,)


def test_a_fix_that_the_real_build_does_not_keep_is_not_offered():
    assert search(lambda made: [] if made else [fault(A)], Backend(loses=A)) is None


def test_a_stage_with_a_fault_left_is_not_called_verified():
    left = fault(severity="note", stage="install")
    assert search(lambda made: [left] if made else [fault(A), left]).verified == ("link",)


def test_two_compilers_are_never_combined():
    compilers = UseCompiler("/a/nvcc", "/a"), UseCompiler("/b/nvcc", "/b")
    assert search(lambda made: [] if len(made) == 2 else [fault(*compilers)]) is None


def test_the_search_ends_where_remedies_do_not():
    backend = Backend()
    assert search(lambda made: [fault(AddRunpath("program", f"/{len(made)}"))], backend) is None
    assert backend.trials == 40
