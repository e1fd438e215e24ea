import itertools
import re
import unicodedata
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from termsets_spark.engine import LocalEngine
from termsets_spark.settings.method import Splitting, TextSettings
from termsets_spark.text.analyser import analyse
from termsets_spark.text.counts import count_features
from termsets_spark.text.grams import Grams
from termsets_spark.text.keys import text_keys
from termsets_spark.text.lexicon import learn_vocabulary
from termsets_spark.text.strings import Strings
from termsets_spark.text.tokens import tokenise_texts
from termsets_spark.text.vocabulary import FORMS, Vocabulary


def tokens_of(*texts, digits=True, symbols=False):
    return tokenise_texts(pa.array(texts, pa.string()), Splitting(digits, symbols))


def words_of(tokens):
    words = tokens.words.take(tokens.stream).to_pylist()
    return [words[start:stop] for start, stop in itertools.pairwise(tokens.starts)]


def test_the_stemmer_is_porters(data):
    words, stems = (
        (data / "porter" / name).read_text().split() for name in ("voc.txt", "output.txt")
    )
    assert analyse(words, TextSettings(stemmer="nltk", stop_words="none")) == stems


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("abAB12 .,-'\n\téÉñ—«яЯ\0", max_size=30), max_size=6), st.booleans())
def test_words_are_runs_of_letters(texts, digits):
    pattern = r"[^\W_]+" if digits else r"[^\W\d_]+"
    expected = [re.findall(pattern, text.lower()) for text in texts]
    assert words_of(tokens_of(*texts, digits=digits)) == expected


def test_a_word_or_a_text_can_end_anywhere_in_a_block_of_bytes():
    texts = ["x" * size + rest for size in range(1, 200) for rest in ("", "++", " Y")]
    assert words_of(tokens_of(*texts, symbols=True)) == [text.lower().split() for text in texts]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (unicodedata.normalize("NFD", "Café naïve"), ["café", "naïve"]),
        ("ﬁne STRAẞE co\u00adoperate", ["fine", "strasse", "cooperate"]),
        ("東京都。ok", ["東", "東京", "京", "京都", "都", "ok"]),
        ("แมว", ["แ", "แม", "ม", "มว", "ว"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("good👍👍", ["good", "👍", "👍"]),
    ],
)
def test_other_scripts(text, words):
    assert words_of(tokens_of(text)) == [words]


@pytest.mark.parametrize("stemmer", ["snowball", "nltk"])
def test_languages(stemmer):
    english, german = (
        TextSettings(stemmer=stemmer, stop_words="smart", language=name)
        for name in ("english", "German")
    )
    assert analyse(["the", "don", "won", "running"], english) == [None, None, "won", "run"]
    assert analyse(["the", "häuser", "haus"], german) == ["the", "haus", "haus"]


@pytest.mark.parametrize(
    ("text", "lead"),
    [
        ("A title. With a stop\nThe body", 5),
        ("\n\nOne two three. Four five", 3),
        ("word " * 60 + "\nmore", 12),
        ("two words", 2),
        ("—\n", 0),
    ],
)
def test_the_lead_is_a_short_first_line_or_sentence(text, lead):
    assert tokens_of(text).leads.tolist() == [lead]


def test_keys_depend_on_words_alone():
    alone, among = (
        text_keys(tokens_of("One two")),
        text_keys(tokens_of("two one", "é", "one, TWO!")),
    )
    assert alone[0] == among[2] != among[0]


def vocabulary_of(*texts):
    return learn_vocabulary(
        LocalEngine().shards([tokens_of(*texts)]), TextSettings(title_weight=3), 99, 99
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("C, C++ and C#; C++11", "c c++ and c# c++ 11"),
        ("HER2+ HER2− HER2- ER-/PR- CD4+CD25+ CD8⁺", "her2+ her2- her2- er- pr- cd4+ cd25+ cd8+"),
        ("HER2-negative HER2−positive pre- and", "her2 negative her2 positive pre and"),
        ("3+/-2 a+b #tag X---Y page#top 5+", "3 2 a b tag x y page top 5"),
    ],
)
def test_a_sign_stays_with_the_word_that_it_ends(text, words):
    assert words_of(tokens_of(text, "B+", symbols=True)) == [words.split(), ["b+"]]


def test_distinct_words_are_numbered_in_order_of_first_occurrence():
    random = np.random.default_rng(0)
    # Long words that differ only late, and words that end where others go on.
    words = [
        "a" * random.integers(25) + "ab"[random.integers(2)] + "a" * random.integers(3)
        for _ in range(2000)
    ]
    words += map(str, range(140_000))  # more than the first table has room for
    tokens = tokens_of(" ".join(words[:900]), "", " ".join(words[900:]))
    assert tokens.words.to_pylist() == list(dict.fromkeys(words))
    assert tokens.words.take(tokens.stream).to_pylist() == words


def test_grams_are_those_of_a_loop():
    texts = ["not so very good a film, isn't it dull", "", "no", "né good"]
    tokens = tokens_of(*texts)
    term_of, words = np.arange(len(tokens.words), dtype=np.int32), words_of(tokens)

    def found(family):
        grams = Grams.of(family, tokens, term_of)
        members = [tuple(tokens.words.take(tokens.stream[at]).to_pylist()) for at in grams.tokens.T]
        return [members[a:b] for a, b in itertools.pairwise(grams.starts)], grams.keys[grams.stream]

    negated = [(word, "not", "not") for word in ("so", "very", "good", "a")]
    negated += [(word, "isn", "t") for word in ("it", "dull")]
    assert found("negated")[0] == [negated, [], [], []]
    assert found("word_pairs")[0] == [list(itertools.combinations(own, 2)) for own in words]
    padded = [f" {word} " for own in words for word in own]
    runs = [
        w[at : at + n]
        for w in padded
        for at in range(len(w))
        for n in (3, 4, 5)
        if at + n <= len(w)
    ]
    keys = found("characters")[1]
    assert len(set(zip(runs, keys, strict=True))) == len(set(runs)) == len(set(keys))


def test_counts_of_every_family():
    text = "Heart attacks\nheart attack of the hearts; heart attack risk"
    tokens, vocabulary = (
        tokens_of(text),
        vocabulary_of(text, "", "risk heart", text[:-5], "attacks"),
    )
    counts = count_features(tokens, vocabulary, ["terms", "lead", "bigrams", "words", "prefixes"])
    first = {
        family: {vocabulary.name(family, at): n for at, n in enumerate(matrix.toarray()[0]) if n}
        for family, matrix in counts.items()
    }
    assert first == {
        "terms": {"heart": 6, "attack": 5, "risk": 1},
        "lead": {"heart": 1, "attack": 1},
        "bigrams": {"heart attack": 5, "heart heart": 1},
        "words": {"heart": 5, "attacks": 3, "attack": 2, "of": 1, "the": 1, "hearts": 1, "risk": 1},
        "prefixes": {"heart-": 6, "attac-": 5},
    }
    unseen = count_features(tokens_of("attacking hearty zebras"), vocabulary, ["terms", "prefixes"])
    assert (unseen["terms"].nnz, unseen["prefixes"].nnz) == (1, 2)


def test_bigrams_span_no_stop_word_title_or_document():
    assert not len(vocabulary_of(*["red\nfox of wood"] * 3).bigrams)


def test_a_word_of_one_document_counts_but_cannot_be_read():
    vocabulary = vocabulary_of("zebras zebras pin4711 runs", "running b12", "running b12 zebra")
    assert vocabulary.words.to_pylist() == ["b12", "running"]
    assert vocabulary.names == ["b12", "running", "(hidden)"]
    words = Strings.of(["zebra", "zebras", "zebraic", "pin4711", "runs"])
    _, terms, prefixes = vocabulary.columns(words).tolist()
    assert (terms, prefixes) == ([2, 2, -1, -1, 1], [1, 1, 1, -1, -1])


def test_a_run_of_accents_is_cut_at_thirty():
    ((word, after),) = words_of(tokens_of("x" + "\u0301\u00ad\u0316" * 200_000 + " next"))
    assert len(word) <= 31 and after == "next"


def test_a_capped_vocabulary_on_spark_keeps_the_most_frequent_words(spark):
    texts = [" ".join(f"w{n * n % (7 + at)}" for n in range(40)) for at in range(30)]
    counts = Counter(" ".join(texts).split())
    shards = spark.shards([tokens_of(*texts[at::5]) for at in range(5)])
    words = learn_vocabulary(shards, TextSettings(), 12, 0).words
    assert words.to_pylist() == sorted(counts, key=lambda w: (-counts[w], w))[:12]


def test_new_words_get_the_terms_and_prefixes_that_known_ones_would():
    known = [f"{a}{b}ack" for a in "bcdfgéß" for b in ("", "l", "r", "ru", "lo")]
    settings = TextSettings(stop_words="short")
    vocabulary = Vocabulary.of(pa.array(known), settings)
    words = [word + ending for word in known for ending in ("s", "", "ing", "zz")] + ["would", "ox"]
    forms = known, analyse(known, settings), [word[:5] for word in known if len(word) > 4]
    own = words, analyse(words, settings), [word[:5] for word in words]
    found = vocabulary.columns(Strings.of(words)).tolist()
    for family, columns, held, expected in zip(FORMS, found, forms, own, strict=True):
        names = [*getattr(vocabulary, family).to_pylist(), None]
        assert [names[at] for at in columns] == [e if e in held else None for e in expected]


def test_documents_can_be_cut_to_their_first_tokens():
    tokens = tokens_of("one two three four", "five", "six seven eight").take([2, 1], 2)
    assert tokens.words.take(tokens.stream).to_pylist() == ["six", "seven", "five"]
    assert (tokens.starts.tolist(), tokens.leads.tolist()) == ([0, 2, 3], [2, 1])
