"""Choose where a command runs, and read its corpus there."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from termsets_spark.errors import UserError
from termsets_spark.machine import submitted
from termsets_spark.progress import log, stage

if TYPE_CHECKING:
    from termsets_spark.corpus.load import Loaded
    from termsets_spark.engine import Engine
    from termsets_spark.settings.corpus import CorpusSettings
    from termsets_spark.text.tokens import Tokens

# Below this much text, reading and scoring are over before a JVM would have paid for itself.
SMALL = 512 << 20


def engine_for(
    master: str | None, *sources: str | None, light: bool = False
) -> AbstractContextManager[Engine]:
    """Spark, unless the master is "none", or the work is `light` and small and none was named."""
    from termsets_spark.corpus.load import size
    from termsets_spark.engine import LocalEngine

    text = sum(size(source) for source in sources if source)  # a wrong path fails here
    if master == "none" or (light and text < SMALL and not master and not submitted()):
        return nullcontext(LocalEngine())
    from termsets_spark.spark.session import spark_engine

    log.info("Starting Spark")
    return spark_engine(master)


def nearest(engine: Engine, source: str) -> Engine:
    """The engine, or this process for a corpus that is not worth sending anywhere."""
    from termsets_spark.corpus.load import size
    from termsets_spark.engine import LocalEngine

    return LocalEngine() if size(source) < SMALL // 8 else engine


def read(
    engine: Engine,
    source: str,
    settings: CorpusSettings,
    half: Literal["train", "test"] | None,
    transform: Callable[[Any], Any] | None = None,
    labelled: bool = False,
) -> Loaded[Any]:
    """Load a corpus, and say what was left out of it."""
    from termsets_spark.corpus.load import has_halves, identity, load

    part = f" (its {half} half)" if half and has_halves(source, settings) else ""
    with stage(f"Reading {source}{part}"):
        loaded = load(engine, source, settings, half, transform or identity, labelled)
    for reason, count in loaded.skipped.items():
        log.info("  %s: %s", reason, f"{count:,}")
    if loaded.rejects:
        log.warning("Bad records were written to %s", loaded.rejects)
    if labelled and loaded.unlabelled == loaded.documents:
        raise UserError(f"None of the {loaded.documents:,} documents in {source} has known labels.")
    return loaded


def read_tokens(
    engine: Engine,
    source: str,
    settings: CorpusSettings,
    half: Literal["train", "test"],
    digits: bool,
) -> Loaded[Tokens]:
    """Load a labelled corpus as tokens."""
    from termsets_spark.text.tokens import tokenise

    return read(engine, source, settings, half, partial(tokenise, digits=digits), labelled=True)
