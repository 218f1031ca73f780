"""Coursework: releasing, checking and grading assignments, and the tools for their tests."""

from minicl.course.assignment import Assignment, bundled_assignments, exercise, find_assignment
from minicl.course.feedback import checking, expect
from minicl.course.grading import grade_all
from minicl.course.handout import release
from minicl.course.marking import Limits, Marks, mark

__all__ = [
    "Assignment",
    "Limits",
    "Marks",
    "bundled_assignments",
    "checking",
    "exercise",
    "expect",
    "find_assignment",
    "grade_all",
    "mark",
    "release",
]
