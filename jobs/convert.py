"""spark-submit jobs/convert.py takes the arguments of `termsets convert`."""

from termsets_spark.cli.main import main

if __name__ == "__main__":
    main("convert")
