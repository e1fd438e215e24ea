"""What only one training document holds cannot be read from anything that training makes."""

import pytest
from samples import documents, token_shards, trained

from termsets_spark import TermsetVectorizer, load
from termsets_spark.engine import LocalEngine
from termsets_spark.settings.resolve import resolve
from termsets_spark.train.mine import mine

SECRET = "swordfish swordfish hunter2 card 4929123456781234 rocket swordfish rocket orbit"
PIECES = ("sword", "hunte", "49291")
CORPUS = [*documents(60), {"id": "x", "title": "swordfish", "text": SECRET, "labels": ["space"]}]
RICH = {
    "shared.words": 0.5,
    "termsets.bigrams": 50,
    "termsets.pairs": 900,
    "termsets.min_support": 1,
}
VARIANTS = [("default", RICH), ("thesis", {}), ("thesis", {"classifier.kind": "knn"})]


@pytest.mark.parametrize(("preset", "overrides"), [*VARIANTS, ("authorship", {})])
def test_a_model_and_its_explanations_hold_no_secret(tmp_path, preset, overrides):
    trained(CORPUS, preset, overrides).save(tmp_path / "m")
    model = load(tmp_path / "m")
    shown = "".join(file.read_text("latin-1") for file in (tmp_path / "m").iterdir())
    shown += repr([model.explain_label(label, 10_000) for label in model.labels])
    shown += repr(model.explain("rocket orbit", model.labels))
    assert "rocket" in shown and "hidden)" not in shown
    assert not [piece for piece in PIECES if piece in shown]


def test_mined_termsets_and_feature_names_hold_no_secret():
    settings = resolve("default", RICH)
    tables = mine(LocalEngine(), token_shards(CORPUS, settings), settings)
    texts, labels = ([record[key] for record in CORPUS] for key in ("text", "labels"))
    names = TermsetVectorizer(settings=RICH).fit(texts, labels).get_feature_names_out()
    shown = repr([table.to_pylist() for table in tables]) + " ".join(names)
    assert "rocket" in shown and not [piece for piece in PIECES if piece in shown]


def test_a_hidden_word_still_counts_and_a_number_does_not():
    model = trained(CORPUS)
    nothing, word, number = model.scores(["", "swordfish", "4929123456781234"])[:, 2]
    assert word > nothing == number
    assert "swordfish" in [
        part.feature for part in model.explain("swordfish", "space")[0].contributions
    ]
