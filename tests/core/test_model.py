import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from samples import documents, texts, trained

from termsets_spark import UserError, load
from termsets_spark.learn.calibration import Calibration

NEW = texts(documents(40, seed=1, multi=True))
VARIANTS = {
    "single": ("default", {}, False),
    "multi": ("default", {"shared.words": 0.5}, True),
    "thesis": ("thesis", {"termsets.bigrams": 20}, True),
    "uncalibrated": ("default", {"decision.calibrate": False}, True),
    "binary": ("thesis", {"terms.weight": "binary", "termsets.weight": "binary"}, False),
    "knn": ("thesis", {"classifier.kind": "knn", "terms.count": 30}, False),
    "shared": ("default", {"terms.count": 0, "decision.label_names": False}, False),
}


@pytest.fixture(scope="module", params=VARIANTS)
def any_model(request):
    preset, overrides, multi = VARIANTS[request.param]
    return trained(documents(multi=multi), preset, overrides)


@pytest.fixture(scope="module")
def model():
    return trained(documents())


@pytest.fixture
def folder(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def test_a_saved_model_scores_the_same(any_model, tmp_path):
    any_model.save(tmp_path / "deep" / "model")
    loaded = load(tmp_path / "deep" / "model")
    np.testing.assert_array_equal(loaded.scores(NEW), any_model.scores(NEW))
    assert loaded.settings == any_model.settings


def test_a_documents_score_does_not_depend_on_its_batch(any_model):
    alone = np.vstack([any_model.scores([text]) for text in NEW])
    np.testing.assert_allclose(alone, any_model.scores(NEW), atol=1e-6)


def test_single_label_probabilities_add_up_to_one(model):
    np.testing.assert_allclose(model.predict_proba(NEW).sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("wrong", ["one text", [None], [b"bytes"], ["\ud800"]])
def test_what_is_not_a_list_of_texts_is_refused(model, wrong):
    with pytest.raises(UserError):
        model.predict(wrong)


def test_only_a_model_is_replaced(model, folder, tmp_path):
    (folder / "notes.txt").write_text("mine")
    trained(documents(multi=True), "thesis").save(folder)
    assert load(folder).calibration is None
    assert len(list(folder.glob("arrays-*"))) == 1 and (folder / "notes.txt").read_text() == "mine"
    (tmp_path / "model.json").write_text('{"layers": 3}')
    for place in (tmp_path, tmp_path / "model.json", tmp_path / "model.json" / "below"):
        with pytest.raises(UserError, match=r"not a model|not a folder"):
            model.save(place)
    assert (tmp_path / "model.json").read_text() == '{"layers": 3}'


@pytest.mark.parametrize("moves", range(3))
def test_an_interrupted_save_leaves_the_old_model(model, folder, monkeypatch, moves):
    other, replace, allowed = trained(documents(multi=True), "thesis"), Path.replace, [None] * moves

    def failing(path, target):
        if not allowed:
            raise OSError("No space left on device")
        allowed.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(UserError, match="No space"):
        other.save(folder)
    assert load(folder).predict(NEW) == model.predict(NEW)


@pytest.mark.parametrize("pattern", ["model.json", "arrays-*", "vocabulary-*"])
@pytest.mark.parametrize("damage", ["cut", "flip", "remove"])
def test_a_damaged_model_is_refused_and_can_be_replaced(model, folder, pattern, damage):
    (file,) = folder.glob(pattern)
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0x80
    file.write_bytes(content[: len(content) // 3] if damage == "cut" else content)
    if damage == "remove":
        file.unlink()
    with pytest.raises(UserError, match=r"damaged|not a model"):
        load(folder)
    model.save(folder)
    assert load(folder).labels == model.labels


def edit_manifest(folder, **changes):
    file = folder / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    "replacement", [np.array([[10**6]], np.int32), np.array([{"a": "pickle"}], object)]
)
def test_arrays_out_of_range_or_pickled_are_refused(folder, replacement):
    (archive,), (words,) = folder.glob("arrays-*"), folder.glob("vocabulary-*")
    np.savez(archive, **(dict(np.load(archive)) | {"own.terms.members": replacement}))
    renamed = archive.rename(folder / f"arrays-{zlib.crc32(archive.read_bytes()):08x}.npz")
    edit_manifest(folder, files=[words.name, renamed.name])
    with pytest.raises(UserError, match="damaged"):
        load(folder)


def test_a_label_that_the_calibration_reads_must_exist(model):
    arrays = model.calibration.save()
    views = {name: view.gives_margins for name, view in model.views.items()}
    Calibration.load(arrays, views, len(model.labels))
    with pytest.raises(ValueError, match="couplings"):
        Calibration.load(arrays | {"context": arrays["context"] + 1}, views, len(model.labels))


def test_a_later_format_is_named(folder):
    edit_manifest(folder, format=99)
    with pytest.raises(UserError, match="format 99"):
        load(folder)


RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("format-?-*")), ids=lambda each: each.name)
def test_released_models_still_open(folder):
    """These folders are never regenerated: they stand for models that users have saved."""
    saved_as, _, name = folder.name.rpartition("-")
    expected, model = json.loads((RELEASED / f"{saved_as}.json").read_text()), load(folder)
    np.testing.assert_allclose(model.scores(expected["texts"]), expected[name], atol=1e-5)
    if "labels" in expected:
        assert model.predict(expected["texts"]) == expected["labels"][name]
    assert model.explain(expected["texts"][0])[0].contributions
    assert model.explain_label(model.labels[-1])
