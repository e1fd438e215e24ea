import re
from pathlib import Path

import pytest

from termsets_spark.errors import UserError
from termsets_spark.settings.resolve import parse_overrides, resolve

DOCS = Path(__file__).parents[2] / "docs"


def test_overrides_lie_over_a_file_that_extends_a_preset(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('\ufeffextends = "thesis"\r\n[termsets]\r\npairs = 7\r\nquads = 1\r\n')
    overrides = parse_overrides(["termsets.quads=2", "termsets.support=all", "train.memory=2g"])
    settings = resolve(file, overrides)
    termsets = settings.termsets
    assert (termsets.pairs, termsets.triples, termsets.quads, termsets.support) == (
        7,
        500,
        2,
        "all",
    )
    assert settings.train.memory == 2 * 2**30


def test_a_bare_word_or_number_can_name_a_column():
    overrides = parse_overrides(["corpus.encoding=1252", "corpus.label_column=2024"])
    assert resolve("default", overrides).corpus.label_column == "2024"


def test_all_mistakes_are_listed_at_once():
    mistakes = {
        "terms.cuont": 1,
        "termsets.pairs": -1,
        "text.language": "x",
        "terms.weight": "open(1)",
    }
    with pytest.raises(UserError) as caught:
        resolve("default", mistakes)
    assert all(name in str(caught.value) for name in mistakes)
    assert "did you mean terms.count" in str(caught.value)


@pytest.mark.parametrize(
    "content", ["[terms", 'extends = "bad.toml"', "terms = 3", "[train]\nmemory = 2"]
)
def test_bad_files(tmp_path, content):
    (tmp_path / "bad.toml").write_text(content)
    with pytest.raises(UserError):
        resolve(tmp_path / "bad.toml")


def test_the_manual_names_every_setting():
    manual = " ".join(page.read_text() for page in DOCS.glob("*.md"))
    named = set(re.findall(r"[\w.]+", manual))
    for section, keys in resolve().model_dump().items():
        assert [key for key in keys if not {f"{section}.{key}", key} & named] == []


@pytest.mark.parametrize(
    "value", ["[" * 5000, "{a=" * 5000, "9" * 5000, "{" + "a." * 3000 + "a=1}"], ids=len
)
def test_deep_or_huge_toml_is_a_mistake(tmp_path, value):
    (file := tmp_path / "deep.toml").write_text(f"[terms]\ncount = {value}")
    with pytest.raises(UserError):
        resolve(file)
    with pytest.raises(UserError):
        resolve("default", parse_overrides([f"terms.count={value}"]))
