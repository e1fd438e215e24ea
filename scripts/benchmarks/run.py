"""Measure accuracy, time and memory beside the peers, and print Markdown tables."""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq
from corpora import PUBLIC, enlarged, halves
from measure import HERE, Run, header, measure, row, system

JOBS = HERE.parent.parent / "jobs"
COLUMNS = "seconds", "peak MiB", "macro / micro F1"


def train(files: tuple[Path, Path], model: Path, *options: str) -> Run:
    return measure(
        "termsets", "train", files[0], "--test", files[1], "--model", model, "--json", *options
    )


def sets(*assignments: str) -> list[str]:
    return [part for assignment in assignments for part in ("--set", assignment)]


def accuracy(corpora: list[str], scratch: Path) -> None:
    """The default model, with parts taken out, beside tuned scikit-learn and fastText."""
    ablations = {
        "default": [],
        "no pairs": ["termsets.pairs=0"],
        "shared view alone": ["terms.count=0"],
    }
    header("Macro / micro F1", "corpus", *ablations, "scikit-learn", "fastText")
    for name in corpora or PUBLIC:
        files = halves(name)
        ours = [
            train(files, scratch / "m", "--master", "none", *sets(*a)) for a in ablations.values()
        ]
        row(
            name,
            *(
                run.f1
                for run in (*ours, system("scikit-learn", *files), system("fasttext", *files))
            ),
        )


def mllib(corpora: list[str], scratch: Path) -> None:
    """`train --test` from Parquet beside Spark MLlib, whole processes."""
    header("Beside MLlib", "corpus", "system", *COLUMNS, "times faster")
    for name in corpora or ["ohsumed", "20news"]:
        peer = system("mllib", *halves(name))
        row(name, "MLlib", *peer.cells, "")
        for preset in ("thesis", "default"):
            run = train(halves(name), scratch / "m", "--config", preset)
            row(name, preset, *run.cells, f"{peer.seconds / run.seconds:.1f}")


def python(corpora: list[str], scratch: Path) -> None:
    """The Python interface beside scikit-learn and fastText."""
    columns = (
        "import, fit and predict, s",
        "peak MiB",
        "F1",
        "documents a second",
        "one document, ms",
    )
    header("In Python", "corpus", "system", *columns)
    for name in corpora or ["ohsumed", "20news", "cooking", "long"]:
        for peer in ("termsets", "scikit-learn", "fasttext"):
            run = system(peer, *halves(name), "--rate")
            speeds = f"{run.result['per_second']:,.0f}", f"{1000 * run.result['latency']:.2f}"
            row(name, peer, f"{run.result['seconds']:.1f}", *run.cells[1:], *speeds)


def commands(corpora: list[str], scratch: Path) -> None:
    """Every command through every interface. Without a JVM, a command is the Python code alone."""
    header(
        "Commands: seconds (peak MiB)",
        "corpus",
        "command",
        "termsets",
        "spark-submit",
        "no JVM",
        "F1",
    )
    for name in corpora or ["c10", "ohsumed"]:
        seen, unseen = halves(name)
        for command, arguments in _commands(seen, unseen, scratch):
            runs = []
            for before, after in (
                (["termsets", command], []),
                (["spark-submit", "--master", "local[*]", JOBS / f"{command}.py"], []),
                (["termsets", command], ["--master", "none"]),
            ):
                shutil.rmtree(scratch / "fresh", ignore_errors=True)
                runs.append(measure(*before, *arguments, *after))
            row(
                name, command, *(f"{run.seconds:.1f} ({run.peak:,.0f})" for run in runs), runs[0].f1
            )


def _commands(seen: Path, unseen: Path, scratch: Path) -> Iterator[tuple[str, list[object]]]:
    model, out, fresh = scratch / "m", scratch / "out.jsonl", scratch / "fresh"
    yield "convert", [seen, "--out", out]
    yield "mine", [seen, "--out", out]
    yield "train", [seen, "--model", model, "--test", unseen, "--json"]
    yield "predict", [unseen, "--model", model, "--out", out]
    yield "evaluate", [unseen, "--model", model, "--json"]
    yield "refresh", [seen, "--store", fresh]
    yield "experiment", ["summary", seen, "--test", unseen, "--out", fresh]
    yield "evolve", [seen, "--out", fresh, *sets("evolve.generations=3")]


def startup(corpora: list[str], scratch: Path) -> None:
    """The commands that must feel instant. The best of three runs counts."""
    header("Start-up", "command", "seconds")
    model, few = scratch / "m", scratch / "few.parquet"
    train(halves("ohsumed"), model, "--master", "none")
    pq.write_table(pq.read_table(halves("ohsumed")[1]).slice(0, 100), few)
    for name, code, arguments in (
        ("--help", 0, ["--help"]),
        ("a mistake in the settings", 2, ["train", few, "--model", model, *sets("terms.cont=1")]),
        (
            "predict, 100 documents",
            0,
            ["predict", few, "--model", model, "--out", scratch / "o.csv"],
        ),
        ("explain --label", 0, ["explain", "--model", model, "--label", "C14"]),
        ("explain --text", 0, ["explain", "--model", model, "--text", "Acute heart failure"]),
    ):
        row(
            name, f"{min(measure('termsets', *arguments, code=code).seconds for _ in range(3)):.2f}"
        )


def budgets(corpora: list[str], scratch: Path) -> None:
    """Tight memory budgets, and thousands of labels."""
    header("Within a budget", "corpus", "train.memory", *COLUMNS, "driver MiB")
    for name, memory in (("ohsumed-all", "auto"), ("ohsumed-all", "32m"), ("medline-2443", "2g")):
        if name in (corpora or [name]):
            run = train(halves(name), scratch / "m", *sets(f"train.memory={memory}"))
            row(name, memory, *run.cells, f"{run.driver_peak:,.0f}")


def scale(corpora: list[str], scratch: Path) -> None:
    """The full OHSUMED's size beside scikit-learn with bigrams, a refresh, and ten times it."""
    header("Enlarged abstracts", "work", "seconds", "peak MiB", "driver MiB")
    size, store, inbox = 348_566, scratch / "store", scratch / "inbox"

    def show(work: str, run: Run) -> None:
        row(work, *run.cells[:2], f"{run.driver_peak:,.0f}")

    if "peer" in (corpora or ["peer"]):
        few = halves("ohsumed")[1]
        show(f"scikit-learn, {size:,}", system("scikit-learn", enlarged(size), few, "--bigrams"))
    for times in (1, 10):
        if f"{times}x" in (corpora or [f"{times}x"]):
            run = measure("termsets", "train", enlarged(times * size), "--model", scratch / "m")
            show(f"train, {times * size:,}", run)
    if "refresh" in (corpora or ["refresh"]):
        shutil.copytree(enlarged(size), inbox)
        show("refresh, first run", measure("termsets", "refresh", inbox, "--store", store))
        delivery = pq.read_table(enlarged(size // 100, seed=1))
        ids = [[f"new-{number}" for number in range(len(delivery))]]
        pq.write_table(delivery.set_column(0, "id", ids), inbox / "delivery.parquet")
        for work in ("refresh, 1% new", "refresh, nothing new"):
            show(work, measure("termsets", "refresh", inbox, "--store", store))


def main() -> None:
    suites = {s.__name__: s for s in (accuracy, mllib, python, commands, startup, budgets, scale)}
    epilog = "".join(f"{name}: {suite.__doc__}\n" for name, suite in suites.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", help="all of them by default")
    parser.add_argument(
        "--only", nargs="+", default=[], help="these corpora; for scale, these parts"
    )
    args = parser.parse_args()
    if unknown := set(args.suites) - set(suites):
        parser.error(f"no such suite: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        for preset in ("default", "thesis"):  # Numba compiles once for each installation
            train(halves("c10"), Path(scratch, "m"), "--config", preset)
        for name in args.suites or suites:
            suites[name](args.only, Path(scratch))


if __name__ == "__main__":
    main()
