"""What this process has to work with."""

import gc
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_CORE_LIMIT = ContextVar("core limit", default=1 << 20)


def usable_cores() -> int:
    """The cores that this process may run on, or as many as its CPU quota pays for."""
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return min([len(allowed) or os.cpu_count() or 1, _CORE_LIMIT.get(), *_core_quotas()])


@contextmanager
def limited_cores(cores: int) -> Iterator[None]:
    """Cap `usable_cores` in this thread, and in those of `thread_map` that it starts."""
    token = _CORE_LIMIT.set(cores)
    try:
        yield
    finally:
        _CORE_LIMIT.reset(token)


@contextmanager
def no_collection() -> Iterator[None]:
    """For making many objects that all stay. Searching them for garbage can triple the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@cache
def machine_memory() -> int:
    """The machine's bytes of memory, or less if its container or service is limited."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _control_groups("memory"):
        limits += _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes")
    return min(limits)


def submitted() -> bool:
    """Whether `spark-submit` started this process, so that a JVM is already waiting."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def has_java() -> bool:
    """Whether there is a `java` where Spark looks for it."""
    home = os.environ.get("JAVA_HOME")
    return bool(shutil.which(f"{home}/bin/java" if home else "java"))


@cache
def _core_quotas() -> list[int]:
    files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    found = (_numbers(group, *files) for group in _control_groups("cpu"))
    return [math.ceil(pair[0] / pair[1]) for pair in found if len(pair) == 2]


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup, of version 1 or 2, and of all those above it."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount, path = _CGROUPS / (controllers and controller), Path(group.lstrip("/"))
                yield from (mount / level for level in (path, *path.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """The numbers in those of these files that exist. "max" and -1 mean no limit."""
    words = []
    for name in names:
        with suppress(OSError):
            words += (group / name).read_text().split()
    return [int(word) for word in words if word.isdigit()]
