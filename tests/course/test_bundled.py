"""The bundled assignments. Run the slow part with `pytest -m assignments`."""

import runpy

import pytest

from minicl.course import bundled_assignments, mark, release
from minicl.course.handout import HANDOUT, MARK
from tests.helpers import ROOT

each_assignment = pytest.mark.parametrize("assignment", bundled_assignments(), ids=lambda a: a.name)


def mistakes():
    """Each file in `mistakes` lists (exercise, right text, wrong text, part of the message)."""
    for assignment in bundled_assignments():
        path = ROOT / "tests/course/mistakes" / assignment.source.name
        for number, mistake in enumerate(runpy.run_path(path)["MISTAKES"] if path.exists() else []):
            yield pytest.param(assignment, *mistake, id=f"{assignment.name}-{mistake[0]}-{number}")


@each_assignment
def test_no_answer_is_left_in_a_handout(assignment, tmp_path):
    handout = "".join(path.read_text(encoding="utf-8") for path in release(assignment, tmp_path))
    answers, given, inside = set(), set(), False
    for line in assignment.source.read_text(encoding="utf-8").splitlines():
        if found := MARK.search(line):
            inside = found[1] == "BEGIN"
        elif found := HANDOUT.match(line):
            given.add(found[1].strip())
        else:
            (answers if inside else given).add(line.strip())
    telling = {line for line in answers - given if len(line) > 24}
    assert len(telling) > 10 and [line for line in telling if line in handout] == []
    assert "SOLUTION" not in handout and "HANDOUT" not in handout


@pytest.mark.assignments
@each_assignment
def test_the_solution_scores_everything_and_the_handout_nothing(assignment, tmp_path):
    solved = mark(assignment, assignment.source.read_bytes())
    assert solved.score() == solved.max_score() > 0, solved
    untouched = mark(assignment, release(assignment, tmp_path)[0].read_bytes())
    assert untouched.score() == 0, untouched
    assert "cannot" not in " ".join(untouched.messages())  # it imports, and the tests start


@pytest.mark.assignments
@pytest.mark.parametrize(("assignment", "exercise", "right", "wrong", "message"), list(mistakes()))
def test_a_typical_mistake_loses_marks_in_its_own_exercise_only(
    assignment, exercise, right, wrong, message
):
    source = assignment.source.read_text(encoding="utf-8")
    assert source.count(right) == 1
    marks = mark(assignment, source.replace(right, wrong).encode())
    assert [name for name in marks.exercises if marks.messages(name)] == [exercise], marks
    assert message in " ".join(marks.messages()), marks
