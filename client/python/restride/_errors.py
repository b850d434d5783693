"""What the package raises and warns."""

import contextlib
import inspect
import warnings
from collections.abc import Iterable, Iterator


class Error(Exception):
    """Any failure. `code` names its kind, such as "not_found" or "bad_data"."""

    __module__ = "restride"

    def __init__(self, message: str, code: str = "invalid_request") -> None:
        super().__init__(message)
        self.code = code


class Warning(UserWarning):
    """The result is there, but something was clipped, dropped or odd."""

    __module__ = "restride"


class BadIndexError(Error, IndexError):
    """An index that NumPy would refuse too."""


class BadKeywordError(Error, TypeError):
    """A keyword that the call does not take."""


def warn(messages: Iterable[str]) -> None:
    """Warns at the line of the first caller outside this package."""
    for message in messages:
        level, frame = 1, inspect.currentframe()
        while frame is not None and frame.f_globals.get("__package__") == __package__:
            level, frame = level + 1, frame.f_back
        warnings.warn(message, Warning, stacklevel=level)


@contextlib.contextmanager
def os_errors(action: str) -> Iterator[None]:
    """Turns the system's refusal into an `Error` that says what could not be done."""
    try:
        yield
    except OSError as error:
        codes = {FileNotFoundError: "not_found", PermissionError: "permission_denied"}
        message = f"cannot {action}: {error.strerror or error}"
        raise Error(message, codes.get(type(error), "io")) from None
