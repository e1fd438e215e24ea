"""On a real cluster, with `spark-submit`, every result is the local one."""

import io
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import documents, many_labels, texts, write_jsonl

from termsets_spark import load

pytestmark = pytest.mark.long

FILES = {f"{seed}.jsonl": documents(300, seed, multi=True) for seed in range(4)}
ONE_EXECUTOR = "--conf", "spark.cores.max=1"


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


def test_a_killed_executor_does_not_change_the_model(cluster, unpacked, on_s3, termsets, tmp_path):
    settings = "--set", "train.fit_on=executors"
    spark = [*unpacked, "--conf", "spark.cores.max=2"]
    spark += ["--conf", "spark.scheduler.maxRegisteredResourcesWaitingTime=300s"]
    job = Path(__file__).with_name("train_losing_an_executor")
    said = finish(cluster.submit(job, on_s3, "--model", tmp_path / "a", *settings, spark=spark))
    assert "Lost executor" in said
    termsets("train", "corpus", "--model", "b", "--master", "none", *settings)
    assert manifest(tmp_path / "a") == manifest(tmp_path / "b")


def test_a_driver_that_keeps_nothing_trains_and_predicts_from_s3_to_s3(
    cluster, unpacked, bucket, termsets, tmp_path
):
    """As in cluster deploy mode, the driver runs the packed environment in a folder that goes.

    A standalone master has no such mode for Python. The labels are many, so executors fit them.
    """

    def deployed(*arguments):
        spark = [*unpacked, "--conf", unpacked[1].replace("pyspark.", "pyspark.driver.")]
        with tempfile.TemporaryDirectory() as folder:
            own = dict.fromkeys(["HOME", "TMPDIR", "SPARK_YARN_STAGING_DIR"], folder)
            finish(cluster.submit(*arguments, spark=spark, folder=folder, **own))
            assert not list(Path(folder).iterdir())

    records, s3 = many_labels(2000), f"s3://{bucket.name}"
    bucket.put_object(
        Key="many.jsonl", Body=write_jsonl(tmp_path / "c.jsonl", records).read_bytes()
    )
    deployed("train", f"{s3}/many.jsonl", "--model", f"{s3}/model")
    deployed("predict", f"{s3}/many.jsonl", "--model", f"{s3}/model", "--out", f"{s3}/labelled/")

    termsets("train", "c.jsonl", "--model", "local", "--master", "none")
    assert bucket.Object("model/model.json").get()["Body"].read().decode() == manifest(
        tmp_path / "local"
    )
    parts = [part.get()["Body"].read() for part in bucket.objects.filter(Prefix="labelled/part-")]
    rows = pa.concat_tables(pq.read_table(io.BytesIO(part)) for part in parts).to_pylist()
    model = load(tmp_path / "local")
    assert model.shortlist and len(parts) > 1
    assert [row["id"] for row in rows] == [record["id"] for record in records]
    assert [row["labels"] for row in rows] == model.predict(texts(records))


def test_a_refresh_from_s3_with_the_archive(cluster, on_s3, termsets, tmp_path):
    store = tmp_path / "store"
    spark = ["--archives", "environment.tar.gz#environment", *ONE_EXECUTOR]
    assert "promoted" in finish(cluster.submit("refresh", on_s3, "--store", store, spark=spark))
    termsets("refresh", "corpus", "--store", "local", "--master", "none")
    assert manifest(store / "current") == manifest(tmp_path / "local" / "current")
    assert termsets("refresh", on_s3, "--store", store).stdout.startswith("unchanged")


def test_workers_without_the_environment_get_a_message(cluster, corpus, tmp_path):
    bare = "--conf", f"spark.pyspark.python={cluster.environment['TERMSETS_PYTHON']}", *ONE_EXECUTOR
    output = finish(cluster.submit("train", corpus, "--model", tmp_path / "a", spark=bare), code=2)
    assert "error: The executors cannot run termsets-spark" in output
    assert "Traceback" not in output
