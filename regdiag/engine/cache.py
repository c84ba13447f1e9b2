"""Values kept between passes: in memory while the budget lasts, and then in a temporary file."""

import contextlib
import mmap
import pickle
import tempfile
import threading
import weakref
from typing import IO, Any

from msgspec import Struct

from regdiag.engine.forks import leave_to_the_parent
from regdiag.errors import UserError
from regdiag.mentions import option

_ALIGNMENT = 64


class _InMemory(Struct, weakref=True):
    value: Any

    def load(self) -> Any:
        return self.value


class _Spilled(Struct):
    file: IO[bytes]
    offset: int
    skeleton: bytes
    buffers: list[slice]

    def load(self) -> Any:
        size = max(1, self.buffers[-1].stop)
        view = memoryview(mmap.mmap(self.file.fileno(), size, offset=self.offset, access=mmap.ACCESS_READ))
        return pickle.loads(self.skeleton, buffers=[view[place] for place in self.buffers])


class BlockCache:
    def __init__(self, budget: int) -> None:
        self._budget, self._used = budget, 0
        self._lock = threading.RLock()  # a finaliser may run while this thread holds it
        self._file: IO[bytes] | None = None

    def put(self, value: Any) -> _InMemory | _Spilled:
        buffers: list[pickle.PickleBuffer] = []
        skeleton = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        size = sum(buffer.raw().nbytes for buffer in buffers)
        with self._lock:
            if size and self._used + size > self._budget:
                leave_to_the_parent()  # whose file it is
                return self._spill(skeleton, buffers)
            self._used += size
        held = _InMemory(value)
        weakref.finalize(held, self._release, size).atexit = False
        return held

    def shrink(self, budget: int) -> None:
        """What is already held stays."""
        self._budget = min(self._budget, budget)

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # what a full disk left unwritten is not wanted
                self._file.close()

    def _release(self, size: int) -> None:
        with self._lock:
            self._used -= size

    def _spill(self, skeleton: bytes, buffers: list[pickle.PickleBuffer]) -> _Spilled:
        try:
            # The file has no name, so not even a killed process leaves it behind.
            file = self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            file.write(bytes(-file.tell() % mmap.ALLOCATIONGRANULARITY))
            offset, places = file.tell(), []
            for buffer in buffers:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                start = file.tell() - offset
                places.append(slice(start, start + file.write(buffer.raw())))
            file.flush()
        except OSError as error:
            raise UserError(
                f"The data exceed {option('memory')}, and the rest cannot be written to {tempfile.gettempdir()}: "
                f"{error.strerror}. Raise {option('memory')}, or point TMPDIR at a folder with room."
            ) from None
        return _Spilled(file, offset, skeleton, places)
