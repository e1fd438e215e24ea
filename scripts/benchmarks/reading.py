"""Measure the readers: PubMed against other parsers, any corpus, small files and a huge one."""

import argparse
import csv
import gzip
import json
import operator
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa

from termsets_spark.corpus.load import load
from termsets_spark.engine import LocalEngine
from termsets_spark.settings.corpus import CorpusSettings

WORDS = [f"word{n}" for n in range(5000)]


def median_time(work: Callable[[], int], runs: int) -> tuple[float, int]:
    """The median run's seconds, and the documents that it read."""
    results = []
    for _ in range(runs):
        start = time.perf_counter()
        documents = work()
        results.append((time.perf_counter() - start, documents))
    return sorted(results)[runs // 2]


def ours(path: Path) -> int:
    return load(LocalEngine(1), str(path), CorpusSettings()).documents


def pubmed(args: argparse.Namespace) -> None:
    """One core each, from the gzipped file to records."""
    import pubmed_parser
    from Bio import Entrez

    def biopython(path: Path) -> int:
        with gzip.open(path) as stream:
            return len(Entrez.read(stream, validate=False)["PubmedArticle"])

    def pubmed_parser_(path: Path) -> int:
        return sum(1 for _ in pubmed_parser.parse_medline_xml(str(path)))

    parsers = {"termsets": ours, "Biopython": biopython, "pubmed-parser": pubmed_parser_}
    times = {}
    for name, parse in parsers.items():
        try:
            times[name], documents = median_time(partial(parse, args.file), args.runs)
        except ValueError as error:  # Biopython refuses a file whose DTD has an http:// address.
            print(f"{name:14} refuses the file: {error}")
            continue
        print(f"{name:14} {documents:,} citations in {times[name]:.2f} s")
    own = times.pop("termsets")
    print(f"{min(times.values()) / own:.1f}x the speed of {min(times, key=times.__getitem__)}")


def corpus(args: argparse.Namespace) -> None:
    """Any corpus on one core, from its files to records."""
    seconds, documents = median_time(partial(ours, args.path), args.runs)
    print(f"{documents:,} documents in {seconds:.2f} s")


def small_files(args: argparse.Namespace) -> None:
    """The time per file should stay level as the folder grows."""
    rng, written = random.Random(0), 0
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        for count in (args.files // 4, args.files // 2, args.files):
            for n in range(written, count):
                path = Path(scratch, f"label{n % 20}", f"{n}.txt")
                path.parent.mkdir(exist_ok=True)
                path.write_text(" ".join(rng.choices(WORDS, k=50)))
            written = count
            seconds, documents = median_time(partial(ours, Path(scratch)), args.runs)
            print(
                f"{documents:,} files in {seconds:.2f} s, {seconds / documents * 1e6:.0f} µs each"
            )


def huge_file(args: argparse.Namespace) -> None:
    """Only the ids are kept, so the peak is what reading and resolving them take."""
    rng = random.Random(0)
    texts = [" ".join(rng.choices(WORDS, k=200)) for _ in range(1000)]
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        path = Path(scratch, f"huge.{args.format}")
        count = int(args.gigabytes * 1e9 / len(texts[0]))
        rows = ({"id": n, "text": texts[n % 1000], "label": n % 20} for n in range(count))
        with path.open("w", newline="") as stream:
            if args.format == "csv":
                writer = csv.DictWriter(stream, ["id", "text", "label"])
                writer.writeheader()
                writer.writerows(rows)
            else:
                stream.writelines(json.dumps(row) + "\n" for row in rows)
        start = time.perf_counter()
        corpus = load(LocalEngine(), str(path), CorpusSettings(), transform=only_ids)
        seconds = time.perf_counter() - start
        batches = corpus.shards.map(lambda _: 1).reduce(operator.add)
        unit = 1 if sys.platform == "darwin" else 1024
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        print(
            f"{path.stat().st_size / 1e9:.2f} GB, {corpus.documents:,} documents in {batches} "
            f"batches: {seconds:.1f} s, at most {peak / 2**20:,.0f} MiB"
        )


def only_ids(table: pa.Table) -> pa.Table:
    return table.select(["id"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the median of these counts")
    parser.add_argument("--scratch", help="where to put generated files")
    commands = parser.add_subparsers(required=True)

    def command(name: str, run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=run.__doc__)
        subparser.set_defaults(run=run)
        return subparser

    command("pubmed", pubmed).add_argument("file", type=Path, help="pubmed20n0014.xml.gz")
    command("corpus", corpus).add_argument("path", type=Path)
    command("small-files", small_files).add_argument("--files", type=int, default=200_000)
    huge = command("huge-file", huge_file)
    huge.add_argument("--gigabytes", type=float, default=3)
    huge.add_argument("--format", choices=["csv", "jsonl"], default="csv")
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
