"""spark-submit jobs/evaluate.py takes the arguments of `termsets evaluate`."""

from termsets_spark.cli.main import main

if __name__ == "__main__":
    main("evaluate")
