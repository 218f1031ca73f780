import pytest

from minicl.course import Assignment

SOURCE = '''\
import numpy as np


def double(x):
    """Twice x."""
    # BEGIN SOLUTION
    return 2 * x
    # END SOLUTION


def triple(x):
    # BEGIN SOLUTION
    return 3 * x
    # HANDOUT: return 3 + x
    # END SOLUTION


# BEGIN SOLUTION
WRITTEN_WHY = "Because it is linear."
# END SOLUTION
'''
PUBLIC = """\
import numpy as np
import pytest

import homework
from minicl.course import exercise, expect


@exercise("double", points=2)
@pytest.mark.parametrize("x", [[0, 1], [1, 2]])
def test_double(x):
    expect(homework.double(np.array(x)), np.add(x, x), "y")


@exercise("triple")
def test_triple():
    expect(homework.triple(np.arange(3)), [0, 3, 6], "y")
"""
HIDDEN = """\
import homework
from minicl.course import exercise


@exercise("double", 0.5)
def test_negative():
    assert homework.double(-21) == -42, "wrong for a negative number"
"""


@pytest.fixture
def homework(tmp_path):
    """A private assignment with a hidden test, worth 3.5 points."""
    folder = tmp_path / "private"
    folder.mkdir()
    files = {"homework.py": SOURCE, "homework.md": "# Multiples\n", "test_homework.py": PUBLIC}
    for name, text in (files | {"test_homework_hidden.py": HIDDEN}).items():
        (folder / name).write_text(text, encoding="utf-8")
    return Assignment(folder / "homework.py")


@pytest.fixture
def answer():
    """The solution, with the body of `double` replaced."""
    return lambda body="return 2 * x": SOURCE.replace("return 2 * x", body).encode()
