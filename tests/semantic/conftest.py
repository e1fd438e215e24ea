"""A tiny encoder that knows the words of each topic."""

import json

import numpy as np
import pytest
from meanings import WORDS

from termsets_spark.errors import UserError
from termsets_spark.text.encoder_files import library


@pytest.fixture(scope="session")
def extra():
    try:
        library("onnxruntime")
    except UserError:
        pytest.skip("the extra `semantic` is not installed")


@pytest.fixture(scope="session")
def make_encoder(extra):
    from onnx import TensorProto, helper, numpy_helper, save

    def make(folder, seed=0, **saving):
        random = np.random.default_rng(seed)
        words = ["[UNK]", *(word for synonyms in WORDS for word in synonyms)]
        meanings = np.repeat(random.standard_normal((len(WORDS), 32)), 50, axis=0)
        table = np.vstack(
            [np.full(32, 0.01), meanings + 0.2 * random.standard_normal(meanings.shape)]
        )
        graph = helper.make_graph(
            [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
            "encoder",
            [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [None, None])],
            [helper.make_tensor_value_info("states", TensorProto.FLOAT, [None, None, 32])],
            [numpy_helper.from_array(table.astype(np.float32), "table")],
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
        folder.mkdir(exist_ok=True)
        save(model, folder / "model.onnx", **saving)
        vocabulary = {word: number for number, word in enumerate(words)}
        tokeniser = {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "Whitespace"},
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
        }
        (folder / "tokenizer.json").write_text(json.dumps(tokeniser))
        return {"text.encoder": str(folder)}

    return make


@pytest.fixture(scope="session")
def tiny(make_encoder, tmp_path_factory):
    """Settings that name it."""
    return make_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def encoded(monkeypatch):
    """Every text that an encoder is run on."""
    from termsets_spark.text.encoder import Encoder

    seen, vectors = [], Encoder.vectors
    monkeypatch.setattr(
        Encoder, "vectors", lambda e, texts: seen.extend(texts) or vectors(e, texts)
    )
    return seen
