"""Progress goes to the `termsets_spark` logger; the command line shows it on standard error."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("termsets_spark")


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Announce a stage. A debug record carries its `stage` and `seconds` once it has ended."""
    log.info("%s", name)
    start = time.perf_counter()
    yield
    seconds = time.perf_counter() - start
    log.debug("%s took %.2f s", name, seconds, extra={"stage": name, "seconds": seconds})


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the stages of many small training runs, but not their warnings."""

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    log.addFilter(is_warning)
    try:
        yield
    finally:
        log.removeFilter(is_warning)
