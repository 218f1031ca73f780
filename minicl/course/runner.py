"""The process in which a submission runs: `python -m minicl.course.runner LOG NAME TEST...`

Each step is noted in the file LOG before it starts and after it ends. So if the process hangs or
dies, `marking` can tell which test did it.
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import pytest

from minicl.course.feedback import explain
from minicl.course.marking import IMPORT


class Reporter:
    """A pytest plug-in."""

    def __init__(self, log: Path, submission: Path) -> None:
        self.log, self.submission = log, str(submission)
        self.problem: str | None = None

    def note(self, test: str, **event: Any) -> None:
        with self.log.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"test": test, **event}) + "\n")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.problem = None
        self.note(_function(nodeid))

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and not self.problem:  # a skipped test has not passed either
            self.problem = explain(call.excinfo.value, self.submission)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.note(_function(nodeid), problem=self.problem)

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value.__cause__ or call.excinfo.value
            self.note(IMPORT, problem=f"the tests cannot start: {explain(error, self.submission)}")


def _function(nodeid: str) -> str:
    """The name of a test without its case: file.py::test[case] becomes file.py::test."""
    return "::".join(nodeid.partition("[")[0].split("::")[:2])


def main(log: str, name: str, *tests: str) -> None:
    reporter = Reporter(Path(log), Path.cwd() / f"{name}.py")
    sys.path.insert(0, str(Path.cwd()))
    sys.argv[1:] = []  # in case the submission reads them
    reporter.note(IMPORT)
    try:
        importlib.import_module(name)
    except BaseException as error:
        reporter.note(
            IMPORT, problem=f"{name}.py cannot be run: {explain(error, reporter.submission)}"
        )
        return
    reporter.note(IMPORT, problem=None)
    # Plain asserts, so that a message is the test's own words and shows no hidden values.
    options = ["--assert=plain", "--capture=no", "--noconftest", "-c", "pytest.ini"]
    pytest.main([*options, "-p", "no:cacheprovider", "-p", "no:terminal", *tests], [reporter])


if __name__ == "__main__":
    main(*sys.argv[1:])
