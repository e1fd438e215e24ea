from termsets_spark.cli.main import main

main()
