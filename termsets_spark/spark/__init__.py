"""The only package that imports pyspark. `spark.ml` is for use in a session of your own."""
