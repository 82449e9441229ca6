"""Output files that appear whole, all together, or not at all."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from rasch_cli.errors import InputError

_STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")


def is_standard_output(path: str) -> bool:
    return path in _STANDARD_OUTPUT


def is_stream(path: str) -> bool:
    """Whether a path is standard output, a FIFO or a device, which cannot be replaced."""
    if is_standard_output(path) or path.startswith("/dev/fd/") or path == "/dev/stderr":
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _nameless_file(folder: str) -> IO[bytes]:
    """A file that vanishes with the process, even one that is killed."""
    try:
        return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    except (AttributeError, OSError):  # Only Linux has O_TMPFILE, and not on every file system.
        import tempfile

        return tempfile.TemporaryFile(dir=folder)


def _name(stream: IO[bytes], path: str) -> None:
    stream.flush()
    try:
        # Given a descriptor to start from, `link` follows /proc's link to the open file.
        os.link(f"/proc/self/fd/{stream.fileno()}", path, src_dir_fd=stream.fileno())
    except (NotImplementedError, OSError):
        stream.seek(0)
        with open(path, "wb") as copy:
            shutil.copyfileobj(stream, copy)


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if is_standard_output(path) else path
        raise InputError(f"cannot write {name}: {error.strerror or error}.") from None


class Outputs:
    """Holds files back until `commit`. Streams are written at once."""

    def __init__(self) -> None:
        self._staged: dict[str, IO[bytes]] = {}

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with _writing(path):
            if is_standard_output(path):
                yield sys.stdout.buffer
                sys.stdout.buffer.flush()
            elif is_stream(path):
                with open(path, "ab") as stream:
                    yield stream
            else:
                target = os.path.realpath(path)
                self._staged[target] = _nameless_file(os.path.dirname(target))
                yield self._staged[target]
                self._staged[target].flush()

    def commit(self) -> None:
        spares = {
            target: os.path.join(os.path.dirname(target), f".rasch-{os.getpid()}-{k}.tmp")
            for k, target in enumerate(self._staged)
        }
        try:
            for target, spare in spares.items():
                with _writing(target):
                    _name(self._staged[target], spare)
                    if os.path.exists(target):
                        os.chmod(spare, stat.S_IMODE(os.stat(target).st_mode))
                    # Make compares times, so files of one run must not predate its inputs.
                    os.utime(spare)
            for target, spare in spares.items():
                with _writing(target):
                    os.replace(spare, target)
        finally:
            for spare in spares.values():
                with suppress(OSError):
                    os.unlink(spare)

    def close(self) -> None:
        for stream in self._staged.values():
            with suppress(OSError):
                stream.close()
