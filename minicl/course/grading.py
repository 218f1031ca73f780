"""Grading a whole class, and writing the gradebook and each student's feedback."""

import ast
import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from minicl.course.assignment import Assignment
from minicl.course.marking import Limits, Marks, mark, zero
from minicl.course.submissions import Submission, find_submissions
from minicl.errors import require, require_count
from minicl.files import write_text
from minicl.output import claim_outputs, refuse_overwriting, write_csv

OUTPUTS = ("gradebook.csv", "written.csv", "feedback", "results.json")
WRITTEN = "WRITTEN"  # a variable whose name starts with this is an answer in words


def grade_all(
    assignment: Assignment,
    submissions: str | Path,
    out: str | Path,
    limits: Limits | None = None,
    jobs: int = 1,
    one_student: bool = False,
) -> dict[str, Marks]:
    """Write gradebook.csv, written.csv and feedback/STUDENT/ into `out`. Returns the marks."""
    require_count("jobs", jobs, most=1024)
    refuse_overwriting(Path(out).expanduser(), OUTPUTS)
    found = find_submissions(Path(submissions).expanduser(), assignment.name, one_student)
    own = mark(assignment, assignment.source.read_bytes(), limits)
    require(
        own.score() == own.max_score(),
        f"{assignment.source} does not pass its own tests ({'; '.join(own.messages()[:3])}), so "
        "nobody was graded. Give the source with the solutions, not a handout, or raise the limits",
    )
    folder = claim_outputs(out, OUTPUTS)

    def grade(submission: Submission) -> Marks:
        if submission.code is None:
            return zero(assignment, submission.problem)
        return mark(assignment, submission.code, limits)

    pool = ThreadPoolExecutor(jobs)  # the threads only wait for the submissions' processes
    try:
        marks = list(tqdm(pool.map(grade, found), "grading", len(found), leave=False, disable=None))
    finally:
        pool.shutdown(cancel_futures=True)
    _write(folder, assignment, found, marks)
    return {submission.student: each for submission, each in zip(found, marks, strict=True)}


def _write(
    folder: Path, assignment: Assignment, submissions: Sequence[Submission], marks: Sequence[Marks]
) -> None:
    gradebook, written, taken = [], [], set[str]()
    prompts = written_answers(assignment.source.read_bytes())
    for (student, code, _), own in zip(submissions, marks, strict=True):
        totals = {"student": student, "score": own.score(), "max_score": own.max_score()}
        gradebook.append(totals | {name: own.score(name) for name in own.exercises})
        answers = written_answers(code or b"")
        written.append({"student": student} | {name: answers.get(name, "") for name in prompts})

        place = folder / "feedback" / _folder_name(student, taken)
        place.mkdir(parents=True)
        write_text(place / "feedback.txt", f"{student}: {assignment.name}\n\n{own}\n")
        for where in [place, folder] if len(submissions) == 1 else [place]:
            write_text(where / "results.json", json.dumps(gradescope(own), indent=1))
    write_csv(folder / "gradebook.csv", gradebook)
    if prompts:
        write_csv(folder / "written.csv", written)


def gradescope(marks: Marks) -> dict[str, Any]:
    """Gradescope shows a hidden test only once the grades are published."""
    tests = [
        {
            "name": f"{question.exercise}: {question.test.rpartition('::')[2]}",
            "score": 0 if marks.problems[question.test] else question.points,
            "max_score": question.points,
            "output": marks.problems[question.test] or "correct",
            "output_format": "text",
            "visibility": "after_published" if question.hidden else "visible",
        }
        for question in marks.questions
    ]
    return {"score": marks.score(), "tests": tests}


def written_answers(code: bytes) -> dict[str, str]:
    """The answers in words, which a person has to mark. They are read without running the file."""
    try:
        statements = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    answers = {}
    for node in statements:
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Constant):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if name.startswith(WRITTEN):
                answers[name] = str(node.value.value or "").strip()
    return answers


def _folder_name(student: str, taken: set[str]) -> str:
    """A name that any file system takes, and that no other student has."""
    name = re.sub(r"[^\w ()'-]", "_", student)[:60].strip() or "_"
    while name.lower() in taken:
        name += "_"
    taken.add(name.lower())
    return name
