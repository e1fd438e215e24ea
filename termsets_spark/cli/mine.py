"""`termsets mine`."""

from termsets_spark.cli import options
from termsets_spark.cli.running import engine_for, read_tokens
from termsets_spark.progress import log


def mine(
    corpus: options.Corpus,
    out: options.Out,
    config: options.Config = None,
    overrides: options.Overrides = None,
    master: options.Master = None,
) -> None:
    """Write each label's ranked termsets with their counts; no classifier is fitted."""
    settings = options.settings_from(config, overrides)
    from termsets_spark.corpus.write import check_output, write
    from termsets_spark.engine import LocalShards

    check_output(out, corpus)
    with engine_for(master, corpus) as engine:
        from termsets_spark.train import mine as mining

        tokens = read_tokens(engine, corpus, settings.corpus, "train", settings.text.digits)
        tables = mining.mine(tokens.shards, settings)
        rows = write(LocalShards(lambda: tables, 1), out, mining.MINED)
    log.info("Wrote %s termsets to %s", f"{rows:,}", out)
