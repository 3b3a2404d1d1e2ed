"""Numbers kept from the first pass over a text file, since parsing is most of the work."""

import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

_IN_MEMORY = 16_000_000
MAX_BYTES = 2_000_000_000


class Spool:
    """Batches [column, row] in a nameless temporary file, where a NaN takes one bit."""

    def __init__(self) -> None:
        self.complete = True
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._close = weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        # The shape of each batch, where it starts, and its length in bytes.
        self._batches: list[tuple[tuple[int, ...], int, int]] = []

    def add(self, columns: Sequence[np.ndarray]) -> None:
        if not self.complete:
            return
        batch = np.array(columns)
        filled = ~np.isnan(batch)
        record = np.packbits(filled).tobytes() + batch[filled].tobytes()
        self._batches.append((batch.shape, self._file.tell(), len(record)))
        try:
            self._file.write(record)
            self._file.flush()
            self.complete = self._file.tell() <= MAX_BYTES
        except OSError:
            # With no room for it, the table parses its file again.
            self.complete = False
        if not self.complete:
            with suppress(OSError):
                self._close()

    def batches(self) -> Iterator[np.ndarray]:
        for shape, start, length in self._batches:
            with self._lock:
                self._file.seek(start)
                record = self._file.read(length)
            batch = np.full(shape, np.nan)
            bits = np.frombuffer(record, np.uint8, -(-batch.size // 8))
            filled = np.unpackbits(bits, count=batch.size).view(bool).reshape(shape)
            batch[filled] = np.frombuffer(record, offset=len(bits))
            yield batch
