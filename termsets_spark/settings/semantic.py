"""How the sentence encoder that `text.encoder` names is run."""

from typing import Literal

from pydantic import Field

from termsets_spark.settings.section import Section


class SemanticSettings(Section):
    """The defaults suit all-MiniLM-L6-v2."""

    revision: str = "main"
    file: str = "auto"
    max_tokens: int = Field(default=128, ge=8, le=8192)
    pooling: Literal["mean", "cls"] = "mean"
    prefix: str = ""
