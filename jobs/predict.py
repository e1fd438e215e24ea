"""spark-submit jobs/predict.py takes the arguments of `termsets predict`."""

from termsets_spark.cli.main import main

if __name__ == "__main__":
    main("predict")
