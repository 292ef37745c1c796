"""Errors that users see as one message, without a traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user can mend. The message names the file, the cause and the remedy."""


class NotApplicable(InputError):
    """Sound input on which one stage has nothing to do, such as too few cells.

    A whole analysis skips that stage and reports the reason; the stage's own command stops with it.
    """


class TooLarge(MemoryError):
    """An input that needs more memory than there is. The message says how much."""


def some(names: Iterable[object], limit: int = 5) -> str:
    """List the first few names for a message."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest
