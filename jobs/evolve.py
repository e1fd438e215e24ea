"""spark-submit jobs/evolve.py takes the arguments of `termsets evolve`."""

from termsets_spark.cli.main import main

if __name__ == "__main__":
    main("evolve")
