"""spark-submit jobs/mine.py takes the arguments of `termsets mine`."""

from termsets_spark.cli.main import main

if __name__ == "__main__":
    main("mine")
