"""The examples in conf/schedule work once their paths are changed."""

import configparser
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from termsets_spark.refresh.store import locked
from termsets_spark.settings.resolve import CONF

pytestmark = pytest.mark.slow


def example(name, site):
    text = (CONF / "schedule" / name).read_text()
    for path, here in (
        ("/opt/termsets-spark/.venv/bin", Path(sys.executable).parent),
        ("/srv/termsets", site.folder),
        ("/var/lib/termsets", site.folder),
    ):
        text = text.replace(path, str(here))
    return text


def test_cron_mails_only_trouble(running):
    lines = example("crontab", running).splitlines()
    *variables, job = (line for line in lines if line and not line.startswith("#"))

    def mail():
        command = ["/bin/sh", "-c", job.split(maxsplit=5)[5]]
        environment = dict(line.split("=", 1) for line in variables)
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    assert mail() == ""
    assert "unchanged" in (running.folder / "refresh.log").read_text()
    with locked(running.store):
        assert mail() == ""
    shutil.rmtree(running.corpus)
    assert "does not exist" in mail()


def test_the_systemd_units(running):
    units = [running.folder / f"termsets-refresh.{kind}" for kind in ("service", "timer")]
    for unit in units:
        unit.write_text(example(unit.name, running))
    service = configparser.ConfigParser()
    service.read(units[0])
    command = shlex.split(service["Service"]["ExecStart"])
    assert subprocess.check_output(command, env={}, text=True).startswith("unchanged")
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not here to check the units")
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (done.returncode, "termsets-refresh" in done.stderr) == (0, False), done.stderr
