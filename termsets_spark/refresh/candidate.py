"""Bring the tokens up to date, train a candidate on them, and compare it."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict

from termsets_spark.arrays import Array
from termsets_spark.corpus.listing import list_files
from termsets_spark.corpus.options import ReadOptions
from termsets_spark.corpus.resolve import Loaded, reserve_rejects, resolve
from termsets_spark.engine import Engine, LocalEngine
from termsets_spark.errors import UserError
from termsets_spark.learn.budget import Budget
from termsets_spark.model.assessment import evaluate
from termsets_spark.progress import log, stage
from termsets_spark.refresh import gate, holdout
from termsets_spark.refresh.cache import TokenCache
from termsets_spark.refresh.documents import Documents
from termsets_spark.refresh.inputs import Inputs
from termsets_spark.refresh.record import RunRecord, label_drift
from termsets_spark.refresh.store import Store, Version
from termsets_spark.settings.schema import Settings
from termsets_spark.text.encoder import Encoder
from termsets_spark.train.job import train
from termsets_spark.train.labelling import in_vocabulary

# Up to this many bytes of packs, their inventories fit easily on the driver.
_SMALL = 128 << 20


def update_corpus(
    engine: Engine, store: Store, inputs: Inputs, settings: Settings, record: RunRecord
) -> Loaded[Documents]:
    """The corpus as it stands, for which only new and changed files are read."""
    reading, source = settings.corpus, record.corpus
    if reading.skip_bad:
        reserve_rejects(reading, source)
    files = list_files(source, reading, "train")
    before, encoder = TokenCache.open(store.folder / "tokens"), Encoder.named(settings)
    cache = before.for_encoder(encoder).keep_only(inputs.keys)
    unread = inputs.keys.keys() - cache.keys.keys()
    new = [file for file in files if file.name in unread and not file.omitted]
    record.read, record.removed = [f.name for f in new], sorted(before.keys - inputs.keys.keys())
    with stage("Reading new and changed files"):
        log.info("  %s of %s", f"{len(new):,}", f"{len(inputs.keys):,}")
        options = ReadOptions.for_training(files, reading)
        cache = cache.extended(engine, new, inputs.keys, options, settings.text.splitting, encoder)
        inputs.check_unchanged()
        cache.save()
    with stage("Applying replacements and deletions"):
        batches, small = cache.batches(engine), cache.size <= _SMALL
        corpus = resolve(batches, reading, small=small, words=Documents.word_hashes)
    for line in corpus.summary:
        log.info("  %s", line)
    record.documents = corpus.documents
    record.skipped = corpus.skipped | Counter(file.omitted for file in files if file.omitted)
    for reason, count in record.skipped.items():
        log.info("  %s: %s", reason, f"{count:,}")
    if corpus.rejects:
        log.warning("Bad records were written to %s", corpus.rejects)
    if corpus.unlabelled == corpus.documents:
        raise UserError(f"{source} holds no documents with known labels.")
    return corpus


def build(
    engine: Engine, store: Store, inputs: Inputs, settings: Settings, record: RunRecord
) -> tuple[Version, Array]:
    """A whole version, not yet numbered, and `holdout.still_present`. Fills in the record."""
    corpus, current = update_corpus(engine, store, inputs, settings, record), store.current
    corpus, _ = in_vocabulary(corpus, settings)
    learning = settings.model_copy(update={"corpus": corpus.reading})
    labelled, draft = corpus.documents - corpus.unlabelled, store.draft()
    shares = {label: count / labelled for label, count in corpus.labels.items()}
    if current:
        record.drift = label_drift(current.description.get("labels", {}), shares)
    with stage("Holding documents out"):
        training, sample = holdout.split(corpus, settings.refresh.held_out, Budget.of(settings))
        holdout.save(draft, training, sample)
        present = holdout.still_present(store, corpus.shards)
    corpus.release()
    model = train(engine, training.map(Documents.tokens), learning, ids=corpus.label_ids)
    training.release()
    with stage("Saving the candidate"):
        model.save(draft.model)
    with stage("Scoring the held-out documents"):
        summary = evaluate(model, LocalEngine(1).shards([sample.tokens()]), corpus.labels)
        record.trained_on, record.held_out = model.documents, labelled - model.documents
        record.scores = {name: summary[name] for name in ("documents", *gate.METRICS)}
        rivals = [current, *store.best] if current and not record.forced else []
        best = _compare(rivals, draft, settings, record)
    draft.describe(
        run=record.started,
        fingerprint=inputs.fingerprint(settings),
        replaced=current.number if current else None,
        best=best,
        trained_on=model.documents,
        scores=record.scores,
        labels=shares,
    )
    return draft, present


def _compare(
    rivals: list[Version], draft: Version, settings: Settings, record: RunRecord
) -> list[int]:
    """Record the trials, and the first that fails. Gives the rivals that are still ahead."""
    trials = [
        trial
        for rival in rivals
        for trial in gate.trials(rival, draft, settings.refresh, is_current=rival == rivals[0])
    ]
    for trial in trials:
        log.info("  %s%s", trial, ": worse" * trial.worse)
        record.trials.append(asdict(trial))
        if trial.worse and not record.reason:
            record.reason = f"The candidate fails the trial of {trial}."
    return gate.best_versions(trials)
