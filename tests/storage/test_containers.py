"""Quotas and read-only installations."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from termsets_spark import machine
from termsets_spark.arrays import look_up

V1 = "4:memory:/a/b\n2:cpu,cpuacct:/a/b\n0::/"
QUOTA_V1 = {"cpu/a/cpu.cfs_quota_us": "250000", "cpu/a/cpu.cfs_period_us": "100000"}
NONE_V1 = {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "150000 100000", "memory.max": "5000"}, 2, 5000),
        (
            "0::/a/b",
            {"a/b/cpu.max": "max 100000", "a/memory.max": "7", "a/b/memory.max": "max"},
            64,
            7,
        ),
        ("0::/a/b", {"a/cpu.max": "10000 100000", "a/b/memory.high": "9"}, 1, 9),
        (V1, QUOTA_V1 | NONE_V1 | {"memory/a/b/memory.limit_in_bytes": "11"}, 3, 11),
        (V1, NONE_V1 | {"memory/memory.limit_in_bytes": "13"}, 64, 13),
    ],
)
def test_quotas_bound_cores_and_memory(save, monkeypatch, membership, files, cores, memory):
    for name, content in files.items():
        save(f"groups/{name}", f"{content}\n")
    monkeypatch.setattr(machine, "_CGROUPS", Path("groups"))
    monkeypatch.setattr(machine, "_MEMBERSHIP", Path(save("membership", membership)))
    monkeypatch.setattr(machine, "_core_quotas", machine._core_quotas.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (machine.usable_cores(), machine.machine_memory.__wrapped__()) == (cores, memory)


LOOPS = """
from termsets_spark.kernels import kernel

@kernel
def double(x):
    return 2 * x

print(double(2), sum(double.stats.cache_hits.values()))
print(double(0.5), sum(double.stats.cache_hits.values())) if __import__("sys").argv[1:] else None
"""


@pytest.mark.slow
def test_a_read_only_installation_with_no_home_uses_its_compiled_kernels(save):
    own_mounts = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount --bind site site && mount -o remount,ro,bind site"
    source = save("site/loops.py", LOOPS)
    if not shutil.which("unshare") or subprocess.call([*own_mounts, mount]):
        pytest.skip("this system does not let a test mount a folder read-only")
    assert subprocess.check_output([sys.executable, source], text=True) == "4 0\n"
    os.utime(source, (0, 0))  # as building an image may do
    homeless = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(Path("site").resolve()))
    command = [*own_mounts, f"{mount} && {sys.executable} {source} more"]
    assert subprocess.check_output(command, env=homeless, text=True) == "4 1\n1.0 1\n"


@pytest.mark.slow
def test_a_kernel_is_compiled_again_when_one_that_it_calls_changes(save, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    head = "from termsets_spark.kernels import kernel\n"
    caller = "from inner import inner\n@kernel\ndef outer():\n return inner()\nprint(outer())"
    outer = save("site/outer.py", head + caller)
    for answer in "12":
        save("site/inner.py", f"{head}@kernel\ndef inner():\n return {answer}")
        assert subprocess.check_output([sys.executable, outer], text=True).strip() == answer


@pytest.mark.skipif(not os.environ.get("NUMBA_BOUNDSCHECK"), reason="NUMBA_BOUNDSCHECK is not set")
def test_the_bounds_check_reaches_our_kernels():
    with pytest.raises(IndexError):
        look_up(np.zeros(1), np.ones(1, np.int32))
