"""`jobs/train.py`, which kills worker 1's executor just before it mines.

The driver does it itself, between two stages, so the job cannot end first.
"""

from pathlib import Path

import psutil

from termsets_spark.cli.main import main
from termsets_spark.progress import log


def kill_before_mining(record):
    if record.getMessage().startswith("Mining termsets"):
        log.removeFilter(kill_before_mining)
        (executor,) = psutil.Process(int(Path("worker-1.pid").read_text())).children()
        executor.kill()
    return True


log.addFilter(kill_before_mining)
main("train")
