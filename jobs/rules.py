"""spark-submit jobs/rules.py takes the arguments of `termsets rules`."""

from termsets_spark.cli.main import main

if __name__ == "__main__":
    main("rules")
