"""`termsets evaluate`."""

import operator
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from termsets_spark.cli import options
from termsets_spark.cli.running import engine_for, read, read_tokens
from termsets_spark.cli.tables import print_scores
from termsets_spark.errors import UserError
from termsets_spark.progress import log


def evaluate(
    corpus: options.Corpus,
    model: options.ModelFolder,
    as_json: options.Json = False,
    report: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="Also write a page of curves, termsets and mistakes."),
    ] = None,
    config: options.Config = None,
    overrides: options.Overrides = None,
    master: options.Master = None,
) -> None:
    """Score a model on labelled documents."""
    reading = options.reading_settings(config, overrides)
    from termsets_spark.model.batch import judged_labels
    from termsets_spark.model.storage import load
    from termsets_spark.report.assessment import assess
    from termsets_spark.report.review import review

    trained = load(model)
    reading = options.with_model_labels(reading, trained.settings.corpus)
    if report:
        from termsets_spark.report.evaluation import write_report
        from termsets_spark.report.page import check_page

        check_page(report, corpus)
    with engine_for(master, corpus, light=True) as engine:
        if report:  # it quotes documents, so tokens will not do
            loaded = read(engine, corpus, reading, "test", labelled=True)
        else:
            loaded = read_tokens(engine, corpus, reading, "test", trained.settings.text.digits)
        if loaded.unlabelled == loaded.documents:
            raise UserError(f"None of the documents in {corpus} has known labels.")
        if loaded.unlabelled:
            log.info("  documents whose labels are unknown, left out: %s", f"{loaded.unlabelled:,}")
        labels = judged_labels(trained, loaded.labels)
        examine: Callable[..., list[Any]] = review if report else assess
        batches = loaded.shards.map(partial(examine, trained, labels))
        total: Any = batches.flat_map(iter).reduce(operator.add)
    summary = (total.assessment if report else total).summary(labels)
    print_scores(summary, as_json)
    if not as_json:
        for mean in ("macro", "micro"):
            print(f"{mean} break-even point: {100 * summary[f'{mean}_bep']:.2f}")
    if report:
        write_report(report, trained, labels, total, corpus)
        log.info("Wrote %s", report)
