"""What this process has to work with."""

import os
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_cores() -> int:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def machine_memory() -> int:
    """The machine's bytes of memory, or its container's."""
    limits = [file.read_text().strip() for file in map(Path, _CONTAINER_LIMITS) if file.exists()]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(text) for text in limits if text.isdigit())])


def submitted() -> bool:
    """Whether `spark-submit` started this process, so that a JVM is already waiting."""
    return "PYSPARK_GATEWAY_PORT" in os.environ
