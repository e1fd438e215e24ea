"""From words to terms: stop words and stems."""

from __future__ import annotations

import functools
from collections.abc import Callable
from importlib import resources

import Stemmer

from termsets_spark.settings.method import TextSettings


def analyse(words: list[str], settings: TextSettings) -> list[str | None]:
    """Each word's term, or None for a stop word. Only English has a stop list."""
    stops = stop_words() if uses_stop_list(settings) else frozenset()
    stems = _stemmer(settings.stemmer, settings.language)(words) if words else []
    return [None if word in stops else stem for word, stem in zip(words, stems, strict=True)]


def uses_stop_list(settings: TextSettings) -> bool:
    return settings.stop_words != "none" and settings.language == "english"


@functools.cache
def stop_words() -> frozenset[str]:
    """The SMART list (Salton, 1971), cut at apostrophes as tokens are."""
    listed = resources.files(__package__).joinpath("smart.txt").read_text()
    # "won't" and "haven't" leave real words behind.
    return frozenset(listed.replace("'", " ").split()) - {"won", "haven"}


def _stemmer(kind: str, language: str) -> Callable[[list[str]], list[str]]:
    if kind == "nltk":
        from nltk.stem import PorterStemmer, SnowballStemmer

        if language == "english":
            # NLTK's default mode adds rules of its own; this one is Porter's reference program.
            porter = PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS)
            return lambda words: [porter.stem(word, to_lowercase=False) for word in words]
        if language in SnowballStemmer.languages:
            snowball = SnowballStemmer(language)
            return lambda words: [snowball.stem(word) for word in words]
    if kind != "none" and language in Stemmer.algorithms():
        # A stemmer keeps state between words, so threads cannot share one.
        return Stemmer.Stemmer(language, 0).stemWords
    return list
