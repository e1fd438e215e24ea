import numpy as np
import pyarrow as pa
import pytest

from termsets_spark import TermsetClassifier
from termsets_spark.errors import UserError
from termsets_spark.settings.resolve import resolve
from termsets_spark.text.encoder import Encoder
from termsets_spark.text.tokens import tokenise_texts
from termsets_spark.views.embedding.linear import directions

SENTENCES = ["That is a happy person", "That is a very happy person", "Today is a sunny day"]


@pytest.fixture(scope="module")
def minilm(extra):
    return Encoder.named(resolve("semantic"))


@pytest.mark.slow
def test_similarities_are_those_of_sentence_transformers(minilm):
    first, *others = directions(minilm.vectors(SENTENCES))[:, :384]
    np.testing.assert_allclose(others @ first, [0.943, 0.257], atol=0.03)


@pytest.mark.slow
def test_a_vector_depends_on_its_text_alone(minilm):
    settings, book = resolve("semantic"), "long " * 200
    texts = ["", f"\n{SENTENCES[0]}", book + "end " * 200_000, "\0 😀 [SEP] 中文", SENTENCES[0]]
    tokens = minilm.embedded(tokenise_texts(pa.array(texts), settings.text.splitting))
    alone = [minilm.vectors([text])[0] for text in ("", SENTENCES[0], book, *texts[3:])]
    np.testing.assert_array_equal(tokens.embeddings[minilm.digest], alone)
    assert tokens.texts is None


@pytest.mark.slow
def test_two_examples_a_label_are_enough_to_start(extra):
    examples = {
        "weather": ["Will it rain tomorrow?", "How cold is it outside?"],
        "lost_card": ["I cannot find my card", "Someone stole my wallet"],
        "cooking": ["How long do I boil an egg?", "A recipe for soup, please"],
    }
    texts, labels = zip(*((t, name) for name, some in examples.items() for t in some), strict=True)
    model = TermsetClassifier("semantic").fit(texts, labels)
    unseen = ["Forecast says snow", "Visa went missing", "Baking bread"]
    assert model.predict(unseen).tolist() == list(examples)


def test_mistakes_in_a_folder_are_named(make_encoder, tmp_path):
    settings = make_encoder(tmp_path)
    with pytest.raises(UserError, match=r"has no other\.onnx"):
        Encoder.named(resolve("default", settings | {"semantic.file": "other.onnx"}))
    (tmp_path / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(UserError, match="cannot be run"):
        Encoder.named(resolve("default", settings))
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(UserError, match=r"has no tokenizer\.json"):
        Encoder.named(resolve("default", settings))


def test_a_graph_cannot_read_other_files(make_encoder, tmp_path, monkeypatch):
    settings = make_encoder(tmp_path, save_as_external_data=True, location="weights")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="one ONNX file"):
        Encoder.named(resolve("default", settings))


@pytest.mark.parametrize("name", ["nobody/nothing", "/no/such/folder"])
def test_without_the_network_the_message_says_what_to_do(extra, monkeypatch, name):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"is not a folder.*copy its ONNX file"):
        Encoder.named(resolve("default", {"text.encoder": name}))
