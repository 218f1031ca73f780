"""List, release, check and grade assignments."""

import argparse
from pathlib import Path
from statistics import fmean
from typing import Any

from minicl.course import Limits, bundled_assignments, find_assignment, grade_all, mark, release
from minicl.course.assignment import assignments_at
from minicl.course.grading import written_answers
from minicl.course.marking import zero
from minicl.errors import require

NAME = "one from `minicl course list`, or the path of your own"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add(name: str, action: Any) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=action.__doc__, description=action.__doc__)
        command.set_defaults(action=action)
        return command

    add("list", _list)

    handout = add("release", _release)
    handout.add_argument("name", metavar="NAME", help=NAME)
    handout.add_argument("--out", metavar="DIR", required=True, help="where to write it")
    handout.add_argument("--solutions", action="store_true", help="leave the answers in")

    check = add("check", _check)
    check.add_argument(
        "work",
        nargs="?",
        default=".",
        metavar="PATH",
        help="a handout or its NAME.py (default: here)",
    )

    grade = add("grade", _grade)
    grade.add_argument("name", metavar="NAME", help=NAME)
    grade.add_argument("submissions", metavar="SUBMISSIONS", help="a folder, or a zip of one")
    grade.add_argument("--out", metavar="DIR", required=True, help="where to write the results")
    grade.add_argument("--jobs", type=int, metavar="N", help="default: one a core")

    grade.add_argument(
        "--one-student", action="store_true", help="it is all one submission, as on Gradescope"
    )

    for command in (check, grade):
        for flag, default, meaning in [
            ("--time-limit", Limits.seconds, "seconds for each test"),
            ("--memory-limit", Limits.megabytes, "megabytes"),
        ]:
            text = f"{meaning} (default: {default})"
            command.add_argument(flag, type=float, default=default, metavar="N", help=text)


def main(args: argparse.Namespace) -> None:
    args.action(args)


def _list(args: argparse.Namespace) -> None:
    """List the bundled assignments."""
    for assignment in bundled_assignments():
        print(f"{assignment.name:<11} {assignment.title}")


def _release(args: argparse.Namespace) -> None:
    """Write a handout: instructions, a file to fill in, and the public tests."""
    for path in release(find_assignment(args.name), args.out, args.solutions):
        print(path)


def _check(args: argparse.Namespace) -> None:
    """Score your work on a handout, and say what is wrong with each exercise."""
    limits, found = (
        Limits(args.time_limit, args.memory_limit),
        assignments_at(Path(args.work).expanduser()),
    )
    require(
        found,
        f"there is no handout at {Path(args.work).absolute()}; give the folder that has your "
        "NAME.py and its test_NAME.py",
    )
    for assignment in found:
        if not assignment.source.is_file():
            print(zero(assignment, f"{assignment.source} is missing"))
            continue
        code = assignment.source.read_bytes()
        print(f"{assignment.name}\n\n{mark(assignment, code, limits, quiet=False)}")
        for name, text in written_answers(code).items():
            print(f"{name} has {len(text.split())} words. Your instructor marks it.")


def _grade(args: argparse.Namespace) -> None:
    """Grade a class. This runs the students' code with your rights: it is not a sandbox."""
    limits = Limits(args.time_limit, args.memory_limit)
    from joblib import cpu_count  # which knows a container's limits

    assignment, jobs = find_assignment(args.name), cpu_count() if args.jobs is None else args.jobs
    graded = grade_all(assignment, args.submissions, args.out, limits, jobs, args.one_student)
    for student, marks in graded.items():
        reason = f"  {marks.messages()[0]}" if marks.score() == 0 else ""
        print(f"{marks.score():>5g}/{marks.max_score():g}  {student}{reason}")
    mean = fmean(marks.score() for marks in graded.values())
    print(f"\nGraded {len(graded)}, with a mean of {mean:.1f}. The results are in {args.out}")
