"""spark-submit jobs/refresh.py takes the arguments of `termsets refresh`."""

from termsets_spark.cli.main import main

if __name__ == "__main__":
    main("refresh")
