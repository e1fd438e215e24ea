"""Temporary folders that only their owner can read, and that go however the work ends."""

import errno
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from termsets_spark.errors import UserError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def scratch_root() -> str:
    """TMPDIR. Python's own choice moves to /tmp, without a word, when that folder is full."""
    named = os.environ.get("TMPDIR", "")
    return str(Path(named).absolute()) if named and Path(named).is_dir() else tempfile.gettempdir()


@contextmanager
def scratch(root: str | None = None) -> Iterator[Path]:
    """A private folder in TMPDIR. Running out of room while it is in use is a `UserError`."""
    root = root or scratch_root()
    with exit_on_sigterm():
        try:
            folder = tempfile.mkdtemp(prefix="termsets-", dir=root)
        except OSError as error:
            raise unusable(root, error) from None
        try:
            yield Path(folder)
        except OSError as error:
            # NumPy reports a short write with no number, so the disk is asked as well.
            if error.errno in NO_ROOM or shutil.disk_usage(root).free < 1 << 20:
                raise unusable(root, error.strerror or "No space left on device") from None
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def unusable(root: str, cause: object) -> UserError:
    return UserError(
        f"Cannot keep temporary files in {root}: {cause}. Set TMPDIR to a folder with more room."
    )


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Let SIGTERM unwind the stack, as Ctrl-C does, unless the program handles it itself."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def stop(number: int, _: object) -> None:
        signal.signal(number, lambda *_: None)  # A second one must not cut the cleaning short.
        sys.exit(128 + number)

    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
