"""An explainable text classifier built on termsets, trained as a Spark batch job."""
