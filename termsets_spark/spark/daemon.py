"""Spark's Python daemon, warmed up: workers fork from it with everything already imported."""

import importlib
import importlib.util
import sys


def main() -> None:
    # Spark puts its own zips first on the path. They hold no bytecode, and every task re-reads
    # their indexes, so the installed pyspark is much the faster when it is that very same one.
    zips = [
        entry for entry in sys.path if "/pyspark/" in entry and entry.endswith((".zip", ".jar"))
    ]
    homes = {entry.rpartition("/pyspark/")[0] for entry in zips}
    if homes <= set(sys.path):
        sys.path[:] = [entry for entry in sys.path if entry not in zips]
        for entry in zips:
            sys.path_importer_cache.pop(entry, None)
    for module in ("termsets_spark.corpus.load", "termsets_spark.learn.data", "pyspark.worker"):
        importlib.import_module(module)

    from pyspark.daemon import manager

    from termsets_spark.arrays import warm_up

    warm_up()
    manager()


if __name__ == "__main__":
    main()
