"""Loops that Numba compiles, and where their machine code is kept."""

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching
from numba.core.runtime import rtsys

_CONFIG: Any = numba.config  # Its names come from the environment.
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a loop once per installation, and let it run beside other threads.

    Most fill arrays that their callers allocate, which keeps compilation short. Those that score a
    lone document make their own, since each of Python's steps would cost more than the loop.
    """
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    if not _CONFIG.BOUNDSCHECK:  # Numba's cache does not tell checked code from unchecked.
        compiled._cache = _Cache(function)
    return compiled


def inlined(function: Function) -> Function:
    """A step that kernels share, which is compiled into each so that calling it costs nothing."""
    compiled: Any = numba.njit(inline="always", error_model="numpy")(function)
    return compiled


class _Installed(caching._CacheLocator):
    """The `__pycache__` beside the source, even if it is read-only."""

    def __init__(self, function: Any, source: str) -> None:
        self._py_file, self._function = source, function

    @classmethod
    def from_function(cls, function: Any, source: str) -> Any:
        return cls(function, source)

    def get_cache_path(self) -> str:
        return str(Path(self._py_file).parent / "__pycache__")

    def get_source_stamp(self) -> bytes:
        return _stamp(self._function)

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


class _MachineCode(caching.CompileResultCacheImpl):
    def reduce(self, result: Any) -> Any:
        """Without the globals of what it calls. Only object mode reads those, and to load them is
        to import much of Numba's compiler."""
        return *super().reduce(result)[:-1], ()


class _UserCache(caching.FunctionCache):
    _impl_class = _MachineCode


class _InstalledCache(caching.FunctionCache):
    class _impl_class(_MachineCode):
        _locator_classes = [_Installed]  # noqa: RUF012


class _Cache(caching.NullCache):
    """Numba's own cache is used only where it can be written, and fails if that is nowhere.

    This one also reads a read-only installation, and does without saving if it must.
    """

    def __init__(self, function: Any) -> None:
        self.function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's public method would first import its whole compiler: a quarter of a second."""
        rtsys.initialize(context)
        for place in self._places():
            with suppress(OSError), _locked(place.cache_path, fcntl.LOCK_SH):
                if found := place._load_overload(signature, context):
                    return found
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        for place in self._places():
            with suppress(OSError):
                Path(place.cache_path).mkdir(parents=True, exist_ok=True)
                with _locked(place.cache_path, fcntl.LOCK_EX):
                    return place.save_overload(signature, result)

    def _places(self) -> Iterator[Any]:
        """The installation and then the user's cache, or else only NUMBA_CACHE_DIR."""
        if not _CONFIG.CACHE_DIR:
            yield _InstalledCache(self.function)
        with suppress(RuntimeError):  # There is none that can be written.
            own = _UserCache(self.function)
            own._cache_file._source_stamp = _stamp(self.function)
            yield own


@contextmanager
def _locked(folder: str, mode: int) -> Iterator[None]:
    """Two processes that saved at once could give two signatures one file."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Not every file system locks folders.
            fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


def _stamp(function: Any) -> bytes:
    """Changes with a kernel's file, and with those of the kernels that are compiled into it.

    Their times would not do, as an image's layers round those off.
    """
    return b"".join(map(_digest, sorted(_sources(function))))


def _sources(function: Any) -> set[str]:
    used = map(function.__globals__.get, function.__code__.co_names)
    called = [each.py_func for each in used if hasattr(each, "py_func")]
    return {function.__code__.co_filename}.union(*map(_sources, called))


@cache
def _digest(source: str) -> bytes:
    return hashlib.sha256(Path(source).read_bytes()).digest()
