import io
import tarfile
from pathlib import Path

import boto3
import pytest
from moto.server import ThreadedMotoServer
from samples import documents, trained, write_jsonl

import termsets_spark
from termsets_spark.cli.main import app
from termsets_spark.corpus.load import load
from termsets_spark.corpus.record import SCHEMA
from termsets_spark.engine import LocalEngine, LocalShards
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.atomic import write_file
from termsets_spark.storage.tables import reserve_table, write

RECORDS = [(str(n), "", f"text {n}", ["a"]) for n in range(1, 21)]


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    environment = {
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        client = boto3.client("s3", endpoint_url=endpoint)
        client.create_bucket(Bucket="corpora")
        lines = "".join(f'{{"text": "{record[2]}", "label": "a"}}\n' for record in RECORDS)
        client.put_object(Bucket="corpora", Key="in put/a.jsonl", Body=lines)
        yield client
    server.stop()


@pytest.mark.parametrize("source", ["in put/a.jsonl", "in put", "in put/", "in*/*.jsonl"])
def test_a_corpus_is_a_key_a_prefix_or_a_glob(s3, read, source):
    assert read(f"s3://corpora/{source}") == RECORDS


def test_an_archive(s3, save, read):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        tar.add(save("c/a/1", "one"))
        tar.add(save("c/b/2", "two"))
    s3.put_object(Bucket="corpora", Key="c.tgz", Body=packed.getvalue())
    assert read("s3://corpora/c.tgz") == [("c/a/1", "", "one", ["a"]), ("c/b/2", "", "two", ["b"])]


@pytest.mark.parametrize("name", ["o.csv.gz", "o.parquet", "o/"])
def test_an_output_replaces_the_last_and_leaves_no_drafts(s3, read, name):
    source, out = "s3://corpora/in put", f"s3://corpora/out/{name}"
    reserve_table(out, SCHEMA, source)
    for cores in (3, 2):
        assert write(load(LocalEngine(cores), source, CorpusSettings()).shards, out, SCHEMA) == 20
    assert read(out) == RECORDS
    keys = [item["Key"] for item in s3.list_objects_v2(Bucket="corpora")["Contents"]]
    assert not [key for key in keys if ".draft-" in key]
    assert sum("/part-" in key for key in keys) in (0, 2)


def test_mistakes_get_a_message(s3, read):
    with pytest.raises(UserError, match="does not exist"):
        read("s3://corpora/gone.csv")
    with pytest.raises(UserError, match="Cannot write"):
        reserve_table("s3://no-such-bucket/o.csv", SCHEMA, "s3://corpora/in put")
    with pytest.raises(UserError, match="something other than an earlier output"):
        reserve_table("s3://corpora/in put/", SCHEMA, ".")


def keys_in(s3, prefix):
    return [
        o["Key"] for o in s3.list_objects_v2(Bucket="corpora", Prefix=prefix).get("Contents", ())
    ]


def test_a_model_is_saved_replaced_and_loaded(s3):
    models = trained(documents(40)), trained(documents(60))
    for model, scheme in zip(models, ("s3", "s3a"), strict=True):
        model.save(f"{scheme}://corpora/models/m")
        assert termsets_spark.load("s3://corpora/models/m/").documents == model.documents
    model.save("local")
    names = {key.removeprefix("models/m/") for key in keys_in(s3, "models/m/")} - {""}
    assert names == {file.name for file in Path().glob("*/*")}
    with pytest.raises(UserError, match="not a model"):
        model.save("s3://corpora/in put")


def test_commands_take_uris_for_models_and_reports(s3):
    write_jsonl(Path("c.jsonl"), documents(40))
    for line in (
        "train c.jsonl --master none",
        "predict c.jsonl --out s3a://corpora/run/o.csv",
        "evaluate c.jsonl --report s3://corpora/run/o.html",
    ) * 2:
        app([*line.split(), "--model", "s3://corpora/run/m"], standalone_mode=False)
    assert {"run/m/model.json", "run/o.csv", "run/o.html"} < set(keys_in(s3, "run/"))
    assert list(Path().iterdir()) == [Path("c.jsonl")]


def test_a_failure_publishes_nothing_and_drafts_stay_in_the_prefix(s3):
    seen = []

    def tables():
        yield SCHEMA.empty_table()
        seen.extend(keys_in(s3, "fail/"))
        raise UserError("bad input")

    for out in ("o.csv", "o/"):
        with pytest.raises(UserError, match="bad input"):
            write(LocalShards(tables, 1), f"s3://corpora/fail/{out}", SCHEMA)
    assert seen and all(key.startswith("fail/o/") for key in seen)
    assert not [key for key in keys_in(s3, "fail/") if not key.endswith("/")]


def test_a_file_is_uploaded_in_parts_and_never_copied(s3):
    """S3 copies no more than 5 GiB at once. A copy would lose the mark of a multipart upload."""
    write_file("s3://corpora/large", bytes(11 << 20))
    assert s3.head_object(Bucket="corpora", Key="large")["ETag"].endswith('-2"')
