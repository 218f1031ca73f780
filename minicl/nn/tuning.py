"""How a tuned function from `minicl.fast` takes the place of a textbook function.

This happens only within `with tuned(...)`. Training enters that unless you say `reference=True`,
and leaves out every function that you have changed. Anywhere else the textbook form runs.
"""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import wraps
from types import MappingProxyType
from typing import Any, TypeAlias, TypeVar, cast

from minicl.nn.mode import Temporarily

F = TypeVar("F", bound=Callable[..., Any])
Replacements: TypeAlias = Mapping[str, Callable[..., Any]]  # by names such as "Conv2d.forward"

_TUNED: ContextVar[Replacements] = ContextVar("tuned", default=MappingProxyType({}))


def tunable(readable: F) -> F:
    """Marks a function for which `minicl.fast` has a quicker form with the same results."""

    @wraps(readable)
    def textbook_or_tuned(*args: Any, **kwargs: Any) -> Any:
        # __wrapped__ is `readable`, or its new version after a notebook's %autoreload.
        function = _TUNED.get().get(readable.__qualname__, textbook_or_tuned.__wrapped__)
        return function(*args, **kwargs)

    return cast(F, textbook_or_tuned)


def textbook(function: F) -> F:
    """Return the textbook form of a `tunable` function, whatever is tuned now."""
    return cast(F, inspect.unwrap(function))


def tuned(replacements: Replacements) -> AbstractContextManager[None]:
    """Within this, `replacements` run in the place of the `tunable` functions that they name."""
    return Temporarily(_TUNED, replacements)


def tuned_now() -> Replacements:
    """The replacements that are in force."""
    return _TUNED.get()
