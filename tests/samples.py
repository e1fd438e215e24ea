"""Seeded, made-up corpora."""

import json
import random
from contextlib import ExitStack
from functools import partial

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
    return shards.map(partial(tokenise, digits=settings.text.digits)).cache()


_OPEN = ExitStack()


def training_data(tokens, settings):
    """What `train` fits its views to, kept until the tests end."""
    return _OPEN.enter_context(prepared(LocalEngine(), tokens, settings))


def trained(records, config="default", overrides=None, engine=None, parts=3):
    settings = resolve(config, overrides)
    return train(engine or LocalEngine(), token_shards(records, settings, engine, parts), settings)
