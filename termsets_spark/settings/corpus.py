"""The `[corpus]` table: how files become records."""

from termsets_spark.settings.section import Section


class CorpusSettings(Section):
    """How files become records."""

    encoding: str | None = None
