"""The `semantic` preset's accuracy, and its encoder's speed beside sentence-transformers.

    semantic.py accuracy TRAIN.parquet TEST.parquet [--examples 10]
    semantic.py speed CORPUS.parquet --python OTHER/bin/python

`termsets convert` makes the files. sentence-transformers needs an environment of its own, in which
this file is run too, so it imports late.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

MAX_TOKENS, ROUNDS, DRAWS = 128, 3, 5
Examples = list[tuple[str, str]]


def read(file: Path) -> Examples:
    """Each text with its one label."""
    import pyarrow.parquet as pq

    rows = pq.read_table(file).to_pylist()
    return [(f"{row['title']}\n{row['text']}", (row["labels"] or [""])[0]) for row in rows]


def draw(examples: Examples, count: int, seed: int) -> Examples:
    """So many of each label."""
    by_label, chance = defaultdict(list), random.Random(seed)
    for example in examples:
        by_label[example[1]].append(example)
    return [one for some in by_label.values() for one in chance.sample(some, min(count, len(some)))]


def accuracy(given: argparse.Namespace) -> None:
    from termsets_spark import TermsetClassifier

    train, test, count = read(given.train), read(given.test), given.examples
    draws = [draw(train, count, seed) for seed in range(DRAWS)] if count else [train]
    for preset in "default", "semantic":
        models = (TermsetClassifier(preset).fit(*zip(*some, strict=True)) for some in draws)
        scores = [100 * model.score(*zip(*test, strict=True)) for model in models]
        print(f"{preset}: {sum(scores) / len(scores):.2f}", [round(s, 2) for s in scores])


def our_encoder() -> Callable[[list[str]], object]:
    from termsets_spark.settings.resolve import resolve
    from termsets_spark.text.encoder import Encoder

    return Encoder.named(resolve("semantic", {"semantic.max_tokens": MAX_TOKENS})).vectors


def their_encoder() -> Callable[[list[str]], object]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    model.max_seq_length = MAX_TOKENS
    return model.encode


def worker(given: argparse.Namespace) -> None:
    """For each list of texts on standard input, print the CPU seconds that encoding it takes."""
    encode = our_encoder() if given.side == "ours" else their_encoder()
    encode(["warm up"] * 4)
    for line in sys.stdin:
        texts, start = json.loads(line), time.process_time()
        encode(texts)
        print(time.process_time() - start, flush=True)


def speed(given: argparse.Namespace) -> None:
    """The two take turns on one thread each, so that other work on the machine slows both."""
    texts = random.Random(0).sample([text for text, _ in read(given.corpus)], given.texts)
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    options["env"] = os.environ | {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    with (
        subprocess.Popen([sys.executable, __file__, "worker", "ours"], **options) as first,
        subprocess.Popen([given.python, __file__, "worker", "theirs"], **options) as second,
    ):
        seconds = []
        for side in [first, second] * ROUNDS:
            print(json.dumps(texts), file=side.stdin)
            seconds.append(float(side.stdout.readline()))
    ours, theirs = (len(texts) / min(seconds[at::2]) for at in (0, 1))
    print(f"texts a CPU second: termsets-spark {ours:.0f}, sentence-transformers {theirs:.0f}")
    print(f"ratio: {ours / theirs:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    jobs = {job: commands.add_parser(job.__name__) for job in (accuracy, speed, worker)}
    for job, command in jobs.items():
        command.set_defaults(job=job)
    jobs[accuracy].add_argument("train", type=Path)
    jobs[accuracy].add_argument("test", type=Path)
    jobs[accuracy].add_argument("--examples", type=int, help="of each label, in several draws")
    jobs[speed].add_argument("corpus", type=Path)
    jobs[speed].add_argument("--python", required=True, help="one with sentence-transformers")
    jobs[speed].add_argument("--texts", type=int, default=1000)
    jobs[worker].add_argument("side", choices=["ours", "theirs"])
    arguments = parser.parse_args()
    arguments.job(arguments)
