"""spark-submit jobs/train.py takes the arguments of `termsets train`."""

from termsets_spark.cli.main import main

if __name__ == "__main__":
    main("train")
