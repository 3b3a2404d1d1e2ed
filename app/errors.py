"""Refusals and outages of the service, beside the model's own errors about input."""

from fewpair.model.errors import FewpairError


class UnauthorisedError(FewpairError):
    """The request has no valid key."""


class ForbiddenError(FewpairError):
    """The key, the Host or the Origin may not do this."""


class NotFoundError(FewpairError):
    """No model, version, dataset or job has that name."""


class ConflictError(FewpairError):
    """The request is well formed, but the present state forbids it."""


class QueueFullError(FewpairError):
    """Too many jobs are waiting."""


class BusyError(FewpairError):
    """There is no room for the request now."""


class UnavailableError(FewpairError):
    """The database or the storage does not answer."""


class DiskFullError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("the service's disk is full: free some space, then try again")


class StorageError(FewpairError):
    """The storage refuses, or a file in it is damaged. Trying again won't help."""


class MissingFileError(StorageError):
    """A record points to a file that is not there."""


def is_disk_full(error: BaseException) -> bool:
    """SQLite, PostgreSQL and obstore give the cause only as text."""
    signs = ("No space left", "disk is full", "quota exceeded")
    return any(sign in str(error) for sign in signs)
