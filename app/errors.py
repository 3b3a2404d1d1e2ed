"""Refusals of the service, beside the model's own errors about input."""

from fewpair.model.errors import InputError


class UnauthorisedError(InputError):
    """The request has no valid key."""


class ForbiddenError(InputError):
    """The key, the Host or the Origin may not do this."""


class NotFoundError(InputError):
    """No model, version, dataset or job has that name."""


class ConflictError(InputError):
    """The request is well formed, but the present state forbids it."""


class QueueFullError(InputError):
    """Too many jobs are waiting."""


class BusyError(InputError):
    """There is no room for the request now."""


class UnavailableError(InputError):
    """The database or the storage does not answer."""


class DiskFullError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("the service's disk is full: free some space, then try again")


def is_disk_full(error: BaseException) -> bool:
    """SQLite, PostgreSQL and obstore give the cause only as text."""
    signs = ("No space left", "disk is full", "quota exceeded")
    return any(sign in str(error) for sign in signs)
