"""The `[rules]` table."""

from pydantic import Field

from termsets_spark.settings.section import Section


class RulesSettings(Section):
    """Settings of `termsets rules`."""

    # The most words in a label's query. A phrase has two, and operators do not count.
    words: int = Field(default=40, ge=1, le=200, strict=True)
