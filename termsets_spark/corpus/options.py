"""Step 2: decide the one reading of a corpus, which all its files follow wherever it fits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from termsets_spark.corpus.archives import open_each
from termsets_spark.corpus.file import File
from termsets_spark.corpus.formats.detect import SUFFIXES, TABLES, find_format, read_file
from termsets_spark.corpus.formats.labels import BARS
from termsets_spark.corpus.input import Input, Span
from termsets_spark.corpus.listing import chosen_half
from termsets_spark.corpus.mesh import Tree, read_tree
from termsets_spark.corpus.record import Half, Reading
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.places import reading

# The first file decides, but for the label separator, which one of the next may show.
FILES_SAMPLED = 8


@dataclass(frozen=True)
class ReadOptions:
    """How to read every part of a corpus. The driver makes it once, with `ReadOptions.of`."""

    settings: CorpusSettings
    half: Half | None
    labelled: bool
    like: CorpusSettings = field(default_factory=CorpusSettings)
    tree: Tree | None = None

    @staticmethod
    def of(
        files: Sequence[File],
        settings: CorpusSettings,
        half: Half | None,
        labelled: bool,
        like: CorpusSettings | None = None,
    ) -> ReadOptions:
        half, like = chosen_half(settings, half), like or CorpusSettings()
        options = ReadOptions(settings, half, labelled, like, read_tree(settings))
        if sum(not file.omitted for file in files) < 2:  # A lone file's reader decides as it goes.
            return options
        return replace(options, like=_corpus_reading(files, options))

    @staticmethod
    def for_training(files: Sequence[File], settings: CorpusSettings) -> ReadOptions:
        """Options that hold the reading even of a lone file, for other files to share."""
        options = ReadOptions.of([], settings, "train", labelled=True)
        return replace(options, like=_corpus_reading(files, options))

    def inputs(self, files: Sequence[File], span: Span | None = None) -> Iterator[Input]:
        """Each file ready to be read, until the next is asked for."""
        wanted = [each for file in files for each in (file.label_file, file) if each]
        opened = (
            Input(file, raw, self.settings, self.half, self.labelled, span, self.like)
            for file, raw in open_each(wanted, self.settings)
        )
        for file in files:
            if file.label_file:
                with reading(str(file.label_file)):
                    lines = [line for _, line in next(opened).filled_lines()]
                yield replace(next(opened), label_lines=lines)
            else:
                yield next(opened)


def _corpus_reading(files: Sequence[File], options: ReadOptions) -> CorpusSettings:
    """`options.like`, filled in from the corpus's first tables, those for training first."""
    tables = [
        file
        for file in sorted(files, key=lambda file: file.half != "train")
        if not (file.omitted or file.style) and SUFFIXES.get(file.suffix, "csv") in TABLES
    ]
    decided: dict[str, Any] = {}
    for source in options.inputs(tables[:FILES_SAMPLED]):
        with reading(str(source.file)):
            if find_format(source) not in TABLES:
                continue
            found = next(read_file(source), None)
        if isinstance(found, Reading):
            decided = decided or found.settings
            if "label_separator" in found.settings:
                decided["label_separator"] = found.settings["label_separator"]
            known = decided.get("label_separator") == BARS or source.setting("label_separator")
            if known or found.settings["format"] == "xlsx":  # A workbook has to be read whole.
                break
    return with_reading(options.like, decided)


def with_reading(settings: CorpusSettings, decided: dict[str, Any]) -> CorpusSettings:
    """Settings with what was decided written in. The format stays each file's own."""
    kept = settings.model_dump(exclude_unset=True)
    return CorpusSettings(**kept | {key: decided[key] for key in decided.keys() - {"format"}})
