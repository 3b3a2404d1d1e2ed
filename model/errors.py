"""The errors that a user can act on."""

import difflib
from collections.abc import Iterable


class FewpairError(Exception):
    """A failure that is no fault in fewpair. The message is one line and says what to do."""

    def __init__(
        self,
        message: str,
        *,
        field: str | None = None,
        row: int | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(message)
        self.field = field
        self.row = row
        self.column = column


class InputError(FewpairError, ValueError):
    """Something that the user gave can't be used."""


class TooLargeError(InputError):
    """The input is past a stated limit."""


class ModelFileError(InputError):
    """The bytes are not a usable model file."""


class UnsupportedError(InputError):
    """This kind of model can't answer that question."""


def nearest(name: str, names: Iterable[str]) -> str:
    """A hint to append to a message about a name that isn't there."""
    known = list(names)
    folded = {known_name.casefold(): known_name for known_name in known}
    close = difflib.get_close_matches(name[:200].casefold(), folded, n=1, cutoff=0.5)
    if close:
        return f"did you mean {folded[close[0]]!r}?"
    return "the choices are " + ", ".join(map(repr, known[:8])) + (", …" if len(known) > 8 else "")
