"""What a text says, a default model must be able to learn; and validation must not be fooled."""

import random

import numpy as np
import pytest
from samples import FILLER, documents, made_up_word, texts, token_shards, trained

from termsets_spark.settings.resolve import resolve
from termsets_spark.text.copies import NearCopies
from termsets_spark.text.keys import text_keys


def long_documents(count, seed=0):
    draw = random.Random(seed)
    return [
        record | {"text": " ".join([record["text"], *draw.choices(FILLER.split(), k=50)])}
        for record in documents(count, seed, multi=True)
    ]


PAIRS = [
    ("B lymphocytes", "T lymphocytes"),
    ("hepatitis A virus", "hepatitis B virus"),
    ("vitamin A", "vitamin D"),
    ("no fracture", "a fracture"),
    ("written in C++", "written in C#"),
    ("HER2+ tumours", "HER2− tumours"),
]


def test_rare_labels_that_turn_on_a_letter_a_sign_or_a_negation():
    corpus, phrases = long_documents(2000), [phrase for pair in PAIRS for phrase in pair]
    for at, record in enumerate(corpus[: 20 * len(phrases)]):
        record["title"] = phrases[at % len(phrases)]
        record["labels"] = sorted([*record["labels"], f"label {at % len(phrases):02}"])
    model, body = (
        trained(corpus, overrides={"text.stop_words": "short"}),
        long_documents(1, seed=1)[0]["text"],
    )
    for at, given in enumerate(model.predict([f"{phrase}\n{body}" for phrase in phrases])):
        assert [label for label in given if label.startswith("label")] == [f"label {at:02}"]


@pytest.mark.parametrize("filler", [3, 60])
def test_a_negation_reaches_past_the_next_word(filler):
    draw, corpus = random.Random(0), []
    for _ in range(600):
        negation, mood = draw.choice(["", "", "not", "isn't"]), draw.choice(["good", "bad"])
        words = [
            *draw.choices(FILLER.split(), k=filler),
            negation,
            made_up_word(draw.randrange(900)),
            mood,
        ]
        label = "positive" if (mood == "good") != bool(negation) else "negative"
        corpus.append({"title": "", "text": " ".join(words), "labels": [label]})
    asked = {"not good": "negative", "not so very good": "negative", "so very good": "positive"}
    asked |= {"not really bad": "positive", "really bad": "negative"}
    given = trained(corpus).predict(
        [f"{' '.join(FILLER.split()[:filler])} {text}" for text in asked]
    )
    assert [label for (label,) in given] == list(asked.values())


def with_thanks(records):
    return records + [record | {"text": record["text"] + " Thanks"} for record in records]


def noisy(count, seed):
    """Rare words let a model memorise a text, and its topic says only so much."""
    draw = random.Random(seed)
    return [
        record
        | {"text": " ".join([record["text"], *map(made_up_word, draw.sample(range(9000), 8))])}
        for record in documents(count, seed, multi=True, noise=0.6)
    ]


def test_near_copies_find_one_leader_under_any_partitioning():
    corpus, settings, found = with_thanks(noisy(500, 0)), resolve(), []
    (whole,) = token_shards(corpus, settings, parts=1)
    for parts in (1, 7):
        copies = NearCopies.of(token_shards(corpus[::-1], settings, parts=parts), 1000, 1 << 30)
        found.append(copies.leaders(text_keys(whole)))
    np.testing.assert_array_equal(*found)
    assert (found[0][:500] == found[0][500:]).mean() > 0.99 and len(set(found[0][:500])) == 500


def test_near_copies_do_not_flatter_the_promised_precision():
    model = trained(with_thanks(noisy(1500, 0)), overrides={"decision.favour": "precision"})
    new = noisy(2000, 1)
    given = zip(model.predict(texts(new)), new, strict=True)
    assert np.mean([label in r["labels"] for labels, r in given for label in labels]) > 0.87


@pytest.mark.parametrize("stray", [[], ["law", "sport"]])
def test_one_stray_row_leaves_a_corpus_single_label(stray):
    model = trained([*documents(noise=0.6), {"title": "", "text": "road", "labels": stray}])
    new = texts(documents(100, 1, noise=0.6))
    assert set(map(len, model.predict(new))) == {1}
    np.testing.assert_allclose(model.predict_proba(new).sum(axis=1), 1, atol=1e-5)


def test_rows_with_no_label_teach_a_model_to_give_none_but_never_two():
    none = [
        {"title": "", "text": f"road letter {made_up_word(n)}", "labels": []} for n in range(40)
    ]
    model = trained(documents() + none)
    assert model.predict(["letter road"]) == [[]]
    assert len(model.predict(["oven butter flour judge verdict appeal"])[0]) == 1


def test_termsets_get_no_time_where_they_add_nothing():
    corpus = [
        {"title": "", "text": f"{record['text']} {made_up_word(at % 8)}", "labels": [f"l{at % 8}"]}
        for at, record in enumerate(documents(400))
    ]
    assert "own" not in trained(corpus).views
    assert "own" in trained(corpus, overrides={"terms.use": "always"}).views
