"""Writing files whole or not at all."""

import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from typing import BinaryIO, TypeAlias

from regdiag.errors import UserError

Writer: TypeAlias = Callable[[BinaryIO], object]


def is_stream(path: str) -> bool:
    """Whether `path` is a device, a pipe or an open descriptor, which a rename would destroy or miss."""
    absolute = os.path.abspath(path)
    if absolute in ("/dev/stdout", "/dev/stderr") or absolute.startswith(("/dev/fd/", "/proc/self/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def is_regular_file(sink: BinaryIO) -> bool:
    try:
        return stat.S_ISREG(os.fstat(sink.fileno()).st_mode)
    except OSError:
        return False


def same_file(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def refuse_overwriting(outputs: Sequence[str], inputs: Sequence[str]) -> None:
    """Raise UserError if an output is one of the inputs, of which '-' is standard input."""
    for output, source in product(outputs, inputs):
        if _feeds_standard_input(output) if source == "-" else os.path.isfile(source) and same_file(output, source):
            name = "that is redirected from it" if source == "-" else source
            raise UserError(f"Writing to {output} would overwrite the input {name}. Choose another name.")


def _feeds_standard_input(path: str) -> bool:
    try:
        return os.path.isfile(path) and os.path.samestat(os.stat(path), os.fstat(sys.stdin.fileno()))
    except (OSError, AttributeError):  # there is none
        return False


def require_writable(path: str) -> None:
    if is_stream(path):
        return
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path or ".") or path.endswith(os.sep):
        raise UserError(f"Cannot write {path!r}: it names a folder. Give the name of a file.")
    if not os.path.isdir(folder):
        raise UserError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise UserError(f"Cannot write {path}: the folder {folder} is not writable.")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise UserError(f"Cannot write {path}: the file is read-only.")


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn a failure to write into a UserError that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"Cannot write {name}: {error.strerror or error}.") from error


@contextmanager
def files_written(writers: Mapping[str, Writer]) -> Iterator[None]:
    """Write a draft beside each path. The drafts take their places only once all, and the body, have succeeded."""
    targets = {path: Path(os.path.realpath(path)) for path in writers}
    drafts = {path: target.with_name(f".regdiag-{os.urandom(8).hex()}.tmp") for path, target in targets.items()}

    def put_in_place() -> None:
        for path, draft in drafts.items():
            with blaming(path):
                draft.replace(targets[path])

    with ExitStack() as cleanup:
        for path, write in writers.items():
            cleanup.callback(drafts[path].unlink, missing_ok=True)
            with blaming(path), drafts[path].open("xb") as sink:
                if targets[path].exists():
                    shutil.copymode(targets[path], drafts[path])
                write(sink)
        try:
            yield
        except BrokenPipeError:  # a reader such as head has seen enough, which is no failure
            put_in_place()
            raise
        put_in_place()
