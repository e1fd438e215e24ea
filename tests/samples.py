"""Seeded, made-up corpora."""

import json
import random
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pyarrow as pa

from termsets_spark.corpus.record import SCHEMA
from termsets_spark.engine import LocalEngine
from termsets_spark.settings.resolve import resolve
from termsets_spark.text.tokens import tokenise
from termsets_spark.train.job import prepared, train

TOPICS = {
    "cooking": "oven butter flour simmer garlic roast dough pepper kettle recipe",
    "law": "judge verdict appeal witness statute lawyer trial court contract jury",
    "space": "orbit rocket comet lunar telescope launch planet gravity probe crater",
    "sport": "tennis racket umpire league goal coach stadium court trial medal",
}
FILLER = "the a of and with people morning report city water paper green number window letter road"


def documents(count=240, seed=0, multi=False, noise=0.15):
    """Records on four topics. With `multi`, some have two labels and some none."""
    draw, records = random.Random(seed), []
    everything = " ".join(TOPICS.values()).split()
    for number in range(count):
        labels = sorted(draw.sample(list(TOPICS), draw.choice([0, 1, 1, 1, 2]) if multi else 1))
        words = draw.choices(FILLER.split(), k=draw.randint(6, 20))
        for label in labels:
            pools = (
                everything if draw.random() < noise else TOPICS[label].split() for _ in range(5)
            )
            words += map(draw.choice, pools)
        draw.shuffle(words)
        title, text = " ".join(words[:3]), " ".join(words[3:])
        records.append({"id": f"{seed}-{number}", "title": title, "text": text, "labels": labels})
    return records


def many_labels(count=1500, seed=0, labels=320):
    """Records whose labels have four words each, and a name that a fifth of their texts hold."""
    draw, records = random.Random(seed), []
    weights = [1 / (rank + 3) for rank in range(labels)]
    for number in range(count):
        chosen = set(draw.choices(range(labels), weights, k=draw.randint(1, 3)))
        words = draw.choices(FILLER.split(), k=8)
        for label in sorted(chosen):
            words += [made_up_word(4 * label + draw.randrange(4)) for _ in range(2)]
            words += [label_name(label)] * (draw.random() < 0.2)
        words += [made_up_word(draw.randrange(4 * labels))]
        draw.shuffle(words)
        names = sorted(map(label_name, chosen))
        records.append(
            {"id": f"{seed}-{number}", "title": "", "text": " ".join(words), "labels": names}
        )
    return records


def made_up_word(number):
    return "".join("bdfgklmnpt"[int(digit)] for digit in f"{number:04}"[::-1]) + "x"


def label_name(label):
    return f"{made_up_word(9000 + label)}o".title()


def texts(records):
    return [f"{record['title']}\n{record['text']}" for record in records]


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def token_shards(records, settings, engine=None, parts=3):
    """Cached tokens of the records, dealt to several blocks."""
    tables = [pa.Table.from_pylist(records[at::parts], SCHEMA) for at in range(parts)]
    shards = (engine or LocalEngine()).shards([table for table in tables if len(table)])
    return shards.map(partial(tokenise, splitting=settings.text.splitting)).cache()


_OPEN = ExitStack()


def training_data(tokens, settings):
    """What `train` fits its views to, kept until the tests end."""
    return _OPEN.enter_context(prepared(LocalEngine(), tokens, settings))


def trained(records, config="default", overrides=None, engine=None, parts=3):
    settings = resolve(config, overrides)
    return train(engine or LocalEngine(), token_shards(records, settings, engine, parts), settings)


def assert_same(model, other):
    """A model's data files are named after their checksums."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "a")), other.save(Path(folder, "b"))
        one, another = (sorted(file.name for file in Path(folder, n).iterdir()) for n in "ab")
    assert one == another
