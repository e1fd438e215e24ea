"""Sound deliveries get in, and wrongly labelled ones do not."""

import random

import pytest
from deliveries import SWAP, relabelled, served
from samples import TOPICS, documents, texts
from sklearn.metrics import f1_score

from termsets_spark import load
from termsets_spark.refresh import candidate, holdout
from termsets_spark.refresh.holdout import saved_sample


def shuffled(records):
    draw = random.Random(0)
    return relabelled(records, lambda _: draw.choice(list(TOPICS)))


def edited(records):
    return [record | {"text": f"{record['text']} revised"} for record in records]


def renumbered(records, times):
    return [record | {"id": f"copy-{at}"} for at, record in enumerate(records * times)]


def as_new_label(records):
    return relabelled(records, str.upper)


OLD, NEW = documents(300, seed=1), documents(900, seed=2)
WRONG = {
    "swapped": relabelled(NEW, SWAP.get),
    "two swapped": relabelled(NEW, lambda x: {"law": "space", "space": "law"}.get(x, x)),
    "random": shuffled(NEW),
    "all one label": relabelled(NEW, lambda _: "law"),
    "misspelt": as_new_label(NEW),
    "existing ids": relabelled(OLD, SWAP.get),
    "existing ids, renamed labels": as_new_label(OLD),
    "existing ids, edited texts": relabelled(edited(OLD), SWAP.get),
    "existing texts, new ids": relabelled(renumbered(OLD, 3), SWAP.get),
}


@pytest.mark.parametrize("kind", WRONG)
def test_a_wrong_delivery_is_rejected_and_removing_it_recovers(running, kind):
    good = served(running.store)
    file = running.deliver("2.jsonl", WRONG[kind])
    assert running.refresh().outcome == "rejected"
    assert served(running.store) == good
    file.unlink()
    assert running.refresh().outcome == "unchanged"
    running.deliver("3.jsonl", documents(60, seed=3))
    assert running.refresh().outcome == "promoted"
    assert running.equals_a_first_run()


def test_a_rejection_stands_without_training_until_it_is_overruled(running, termsets):
    running.deliver("2.jsonl", WRONG["swapped"])
    first, again = running.refresh(), running.refresh()
    assert (again.outcome, again.reason, again.trained_on) == ("rejected", first.reason, None)
    assert termsets("refresh", "corpus", "--store", "store", code=3).stdout.startswith("rejected")
    assert running.refresh({"refresh.tolerance": 0.02}).trained_on
    termsets("refresh", "corpus", "--store", "store", "--force", "--master", "none")
    assert load(running.store).predict([TOPICS["law"]]) == [[SWAP["law"]]]
    assert running.refresh().outcome == "unchanged"


@pytest.mark.slow
@pytest.mark.parametrize("multi", [False, True])
def test_sound_deliveries_are_promoted(site, multi):
    for seed in range(6):
        site.deliver(f"{seed}.jsonl", documents(120, seed, multi, noise=0.4))
        assert site.refresh().outcome == "promoted"


def test_a_new_label_gets_in_even_if_it_takes_over_the_corpus(site):
    site.deliver("1.jsonl", [record for record in OLD if record["labels"] != ["sport"]])
    site.refresh()
    site.deliver("2.jsonl", [r for r in documents(2000, seed=2) if r["labels"] == ["sport"]])
    record = site.refresh()
    assert (record.outcome, record.drift["new"]) == ("promoted", ["sport"])
    assert record.drift["total_variation"] == pytest.approx(record.drift["largest"]["sport"][1])
    assert load(site.store).predict([TOPICS["sport"]]) == [["sport"]]


def words(tokens):
    """Each document as the words in it."""
    stream = tokens.words.take(tokens.stream).to_pylist()
    spans = zip(tokens.starts, tokens.starts[1:], strict=False)
    return [" ".join(stream[start:stop]) for start, stop in spans]


@pytest.mark.parametrize("shares", [(0.2, 0.2), (0.1, 0.3), (0.3, 0.1)])
def test_no_judged_document_was_trained_on(site, monkeypatch, shares):
    trained, train = [], candidate.train

    def watch(engine, shards, settings, ids):
        trained.append({text for batch in shards for text in words(batch)})
        return train(engine, shards, settings)

    monkeypatch.setattr(candidate, "train", watch)
    site.deliver("1.jsonl", OLD)
    site.refresh({"refresh.held_out": shares[0]})
    accepted = words(saved_sample(site.current))
    site.deliver("2.jsonl", edited(OLD[:150]) + renumbered(OLD[150:], 1))
    record = site.refresh({"refresh.held_out": shares[1], "refresh.tolerance": 1})
    present = words(saved_sample(site.current))

    # A text and its revision are one document.
    seen = {text.removesuffix(" revised") for text in trained[0] | trained[1]}
    judged = {trial["name"]: trial["documents"] for trial in record.trials}
    for name, sample in (("present labels", present), ("accepted labels", accepted)):
        assert judged[name] == sum(text.removesuffix(" revised") not in seen for text in sample) > 0
    assert not set(present) & trained[1]


def test_a_trial_reports_what_scikit_learn_does(site):
    site.deliver("1.jsonl", documents(300, seed=1, noise=0.6))
    site.refresh()
    first, sample = load(site.store), set(words(saved_sample(site.current)))
    site.deliver("2.jsonl", documents(50, seed=2, noise=0.6))
    (trial,) = (t for t in site.refresh().trials if t["name"] == "accepted labels")
    held = [r for r in documents(300, seed=1, noise=0.6) if f"{r['title']} {r['text']}" in sample]
    truth, given = [r["labels"][0] for r in held], [each[0] for each in first.predict(texts(held))]
    for mean in ("macro", "micro"):
        assert trial["current"][f"{mean}_f1"] == pytest.approx(f1_score(truth, given, average=mean))
    assert trial["current"]["micro_f1"] < 1


@pytest.mark.parametrize("count", [4, 12, 35])
def test_a_tiny_corpus_is_served_protected_and_grown(site, count):
    site.deliver("1.jsonl", documents(count, seed=1, noise=0))
    record = site.refresh()
    assert record.outcome == "promoted"
    assert (record.held_out == 0) == (count < 30)
    site.deliver("2.jsonl", WRONG["swapped"])
    assert site.refresh().outcome == "rejected"
    site.deliver("2.jsonl", NEW)
    assert site.refresh().outcome == "promoted"


def test_two_texts_repeated_are_both_learned(site):
    pair = [{"text": TOPICS[name], "labels": [name]} for name in ("law", "space")]
    site.deliver("1.jsonl", pair * 20)
    for share in (0.1, 0.3, 0.5):
        assert site.refresh({"refresh.held_out": share}).trained_on == 40


def mislabelled(records, share):
    """The records, of which this share of those on law say that they are on space."""
    wrong = [record["id"] for record in records if record["labels"] == ["law"]]
    wrong = set(wrong[: int(share * len(wrong))])
    return [r | {"labels": ["space"]} if r["id"] in wrong else r for r in records]


@pytest.mark.slow
def test_small_losses_cannot_add_up_even_when_the_best_version_is_pruned(site):
    records, test = documents(1500, seed=1, noise=0.5), documents(2000, seed=9, noise=0.5)
    truth, served_f1 = [record["labels"][0] for record in test], []
    for step in range(14):
        site.deliver("1.jsonl", mislabelled(records, step / 20))
        record = site.refresh({"refresh.keep": 1, "refresh.held_out": 0.3})
        given = [labels[0] for labels in load(site.store).predict(texts(test))]
        served_f1.append(f1_score(truth, given, average="macro"))
        if record.outcome == "rejected":
            break
    assert record.outcome == "rejected"
    assert {t["version"] for t in record.trials if t["worse"]} - {record.version}
    assert min(served_f1) > served_f1[0] - 0.05
    assert site.refresh(force=True).outcome == "promoted"
    assert not list((site.store / "retired").iterdir())


def test_no_more_is_held_out_than_the_gate_uses(site, monkeypatch):
    monkeypatch.setattr(holdout, "MOST_HELD_OUT", 40)
    for seed in (1, 2):
        site.deliver(f"{seed}.jsonl", documents(1000, seed))
        record = site.refresh()
        assert record.outcome == "promoted"
        assert 20 < record.held_out == record.scores["documents"] < 60
    site.deliver("3.jsonl", relabelled(documents(4000, seed=3), SWAP.get))
    assert site.refresh().outcome == "rejected"
