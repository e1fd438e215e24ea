"""Step 3: plan the work, as small descriptions of about equal amounts of reading."""

import math
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise

from termsets_spark.corpus.archives import open_each
from termsets_spark.corpus.file import File, text_size
from termsets_spark.corpus.formats.detect import find_format
from termsets_spark.corpus.input import Input, Span
from termsets_spark.corpus.streams import COMPRESSED_SUFFIX, is_compressed
from termsets_spark.engine import Engine, LocalEngine
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.places import reading

PART_BYTES = 64 << 20
# Opening a file costs about as much as reading this many bytes.
FILE_COST = 4 << 10
# Each part of a tar archive decompresses it anew.
TAR_PARTS = 4


@dataclass(frozen=True)
class Part:
    """Whole files, or a span of one."""

    files: tuple[File, ...]
    size: int
    span: Span | None = None
    shares: int = 1  # how many threads each of its batches is divided among


def plan_parts(engine: Engine, files: Sequence[File], settings: CorpusSettings) -> list[Part]:
    """Group small files and cut large ones, in order, so that every core has work."""
    target = min(PART_BYTES, math.ceil(sum(map(_cost, files)) / engine.cores))
    parts = []
    for tar, group in groupby(files, lambda file: file.offset is not None and file.place):
        run = list(group)
        least = sum(map(_cost, run)) // TAR_PARTS if tar else 0
        for part in _grouped(run, max(target, least)):
            pieces = math.ceil(part.size / target) if len(part.files) == 1 else 1
            if isinstance(engine, LocalEngine) and part.size <= PART_BYTES:
                # Threads read one part at a time, so it is faster to divide what has been read.
                parts.append(replace(part, shares=pieces))
                continue
            spans = _spans(engine, part.files[0], pieces, settings) if pieces > 1 else []
            parts += [Part(part.files, part.size // len(spans), span) for span in spans] or [part]
    return parts


def _cost(file: File) -> int:
    return 1 if file.omitted else FILE_COST + text_size(file.name, file.size)


def _grouped(files: list[File], target: int) -> Iterator[Part]:
    group, size = list[File](), 0
    for file in files:
        if group and (size >= target or _cost(file) > target):
            yield Part(tuple(group), size)
            group, size = [], 0
        group.append(file)
        size += _cost(file)
    yield Part(tuple(group), size)


def _spans(engine: Engine, file: File, pieces: int, settings: CorpusSettings) -> list[Span]:
    """About `pieces` spans of a file, or none if it can only be read from its start."""
    if (
        file.member is not None
        or file.style
        or not file.size
        or COMPRESSED_SUFFIX.search(file.name)
    ):
        return []
    for _, raw in open_each([file], settings):
        with reading(str(file)):
            source = Input(file, raw, settings)
            match None if is_compressed(raw()) else find_format(source):
                case "parquet":
                    from termsets_spark.corpus.formats.parquet_rows import ParquetRows

                    return [Span(a, b, a, a) for a, b in pairwise(ParquetRows(source).cuts(pieces))]
                case "jsonl" if settings.encoding in (None, "utf-8") and 0 not in raw().read(8):
                    return _line_spans(engine, source, pieces)
    return []


def _line_spans(engine: Engine, source: Input, pieces: int) -> list[Span]:
    """Cut at line ends, and count what precedes each cut, since ids and messages need it."""
    file, settings, stream = source.file, source.settings, source.raw()
    cuts = {0, file.size}
    for piece in range(1, pieces):
        stream.seek(file.size * piece // pieces)
        if stream.readline(settings.max_record).endswith(b"\n"):
            cuts.add(stream.tell())
    bounds = list(pairwise(sorted(cuts)))
    # For a small file, a job would take longer to start than the count takes here.
    counter = engine if file.size > PART_BYTES else LocalEngine(1)
    counted = counter.shards(bounds[:-1]).map(lambda span: [_count(file, *span, settings)])
    counts = sorted(counted.reduce(operator.add) or [])
    lines = accumulate((count[1] for count in counts), initial=0)
    records = accumulate((count[2] for count in counts), initial=0)
    return [Span(*span, *before) for span, *before in zip(bounds, lines, records, strict=True)]


def _count(file: File, start: int, stop: int, settings: CorpusSettings) -> tuple[int, int, int]:
    """A span's start, its lines, and those of them that are not blank."""
    lenient = settings.model_copy(update={"skip_bad": True})  # Reading will name the bad lines.
    blank = Counter(
        line.isspace()
        for _, raw in open_each([file], settings)
        for _, line in Input(file, raw, lenient, span=Span(start, stop, 0, 0)).lines()
    )
    return start, blank.total(), blank[False]
