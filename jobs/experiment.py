"""spark-submit jobs/experiment.py takes the arguments of `termsets experiment`."""

from termsets_spark.cli.main import main

if __name__ == "__main__":
    main("experiment")
