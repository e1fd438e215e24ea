"""`termsets evaluate`."""

from termsets_spark.cli import options
from termsets_spark.cli.running import engine_for, read_tokens
from termsets_spark.cli.tables import print_scores
from termsets_spark.progress import log


def evaluate(
    corpus: options.Corpus,
    model: options.ModelFolder,
    as_json: options.Json = False,
    config: options.Config = None,
    overrides: options.Overrides = None,
    master: options.Master = None,
) -> None:
    """Score a model on labelled documents."""
    reading = options.reading_settings(config, overrides)
    from termsets_spark.model import batch
    from termsets_spark.model.storage import load

    trained = load(model)
    reading = options.with_model_labels(reading, trained.settings.corpus)
    with engine_for(master, corpus, light=True) as engine:
        loaded = read_tokens(engine, corpus, reading, "test", trained.settings.text.digits)
        if loaded.unlabelled:
            log.info("  documents whose labels are unknown, left out: %s", f"{loaded.unlabelled:,}")
        print_scores(batch.evaluate(trained, loaded.shards, loaded.labels), as_json)
