"""On a real cluster, with `spark-submit`, every result is the local one."""

import io
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import documents, many_labels, texts, write_jsonl

from termsets_spark import load

FILES = {f"{seed}.jsonl": documents(300, seed, multi=True) for seed in range(4)}


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus").mkdir()
    for name, records in FILES.items():
        write_jsonl(tmp_path / "corpus" / name, records)
    return tmp_path / "corpus"


@pytest.fixture
def on_s3(corpus, bucket):
    for name in FILES:
        bucket.put_object(Key=f"corpus/{name}", Body=(corpus / name).read_bytes())
    return f"s3://{bucket.name}/corpus"


def finish(job, code=0):
    output, _ = job.communicate(timeout=600)
    assert job.returncode == code, output
    return output


def manifest(model):
    """It holds the checksums of the model's other files."""
    return (model / "model.json").read_text()


def test_a_killed_executor_does_not_change_the_model(cluster, on_s3, termsets, tmp_path):
    settings = "--set", "train.fit_on=executors"
    spark = ["--archives", "environment.tar.gz#environment", "--conf", "spark.cores.max=2"]
    spark += ["--conf", "spark.scheduler.maxRegisteredResourcesWaitingTime=300s"]
    job = Path(__file__).with_name("train_losing_an_executor")
    said = finish(cluster.submit(job, on_s3, "--model", tmp_path / "a", *settings, spark=spark))
    assert "Lost executor" in said
    termsets("train", "corpus", "--model", "b", "--master", "none", *settings)
    assert manifest(tmp_path / "a") == manifest(tmp_path / "b")


def test_executors_shortlist_and_fit_many_labels_as_one_machine_does(
    cluster, unpacked, termsets, tmp_path
):
    corpus = write_jsonl(tmp_path / "many.jsonl", many_labels(3000))
    finish(cluster.submit("train", corpus, "--model", tmp_path / "a", spark=unpacked))
    termsets("train", corpus, "--model", "b", "--master", "none")
    assert load(tmp_path / "a").shortlist and manifest(tmp_path / "a") == manifest(tmp_path / "b")


def test_refresh_and_then_predict_from_s3_to_s3(
    cluster, unpacked, on_s3, bucket, termsets, tmp_path
):
    store = tmp_path / "store"
    assert "promoted" in finish(cluster.submit("refresh", on_s3, "--store", store, spark=unpacked))
    termsets("refresh", "corpus", "--store", "local", "--master", "none")
    assert manifest(store / "current") == manifest(tmp_path / "local" / "current")
    assert termsets("refresh", on_s3, "--store", store).stdout.startswith("unchanged")

    out = f"s3://{bucket.name}/labelled/"
    finish(cluster.submit("predict", on_s3, "--model", store, "--out", out, spark=unpacked))
    parts = [part.get()["Body"].read() for part in bucket.objects.filter(Prefix="labelled/part-")]
    rows = pa.concat_tables(pq.read_table(io.BytesIO(part)) for part in parts).to_pylist()
    records = [record for each in FILES.values() for record in each]
    assert len(parts) > 1
    assert [row["id"] for row in rows] == [record["id"] for record in records]
    assert [row["labels"] for row in rows] == load(store).predict(texts(records))


def test_workers_without_the_environment_get_a_message(cluster, corpus, tmp_path):
    bare = "--conf", f"spark.pyspark.python={cluster.environment['TERMSETS_PYTHON']}"
    output = finish(cluster.submit("train", corpus, "--model", tmp_path / "a", spark=bare), code=2)
    assert "error: The executors cannot run termsets-spark" in output
    assert "Traceback" not in output
