"""An error on its way from a child process to the request that waits for it."""

import logging
from typing import Self

from pydantic import BaseModel

from fewpair.app.errors import DiskFullError, is_disk_full
from fewpair.app.logs import describe, log, start_logging
from fewpair.app.store.jobs import Fault
from fewpair.model.errors import FewpairError, InputError, TooLargeError, UnsupportedError

_KINDS = {kind.__name__: kind for kind in (InputError, TooLargeError, UnsupportedError)}


class Refusal(BaseModel):
    fault: Fault
    kind: str

    @classmethod
    def of(cls, error: Exception, work: str) -> Self:
        """`work` names what was being done, should the error be fewpair's own."""
        if isinstance(error, InputError):
            return cls(fault=Fault.of(error), kind=type(error).__name__)
        if is_disk_full(error):
            return cls(fault=Fault.of(DiskFullError()), kind=DiskFullError.__name__)
        start_logging()
        log(f"{work} failed", logging.ERROR, **describe(error))
        cause = f"a fault in fewpair stopped the {work} ({type(error).__name__}): please report it"
        return cls(fault=Fault(error=cause), kind=InputError.__name__)

    def error(self) -> FewpairError:
        if self.kind == DiskFullError.__name__:
            return DiskFullError()
        fault, kind = self.fault, _KINDS.get(self.kind, InputError)
        return kind(fault.error, field=fault.field, row=fault.row, column=fault.column)
