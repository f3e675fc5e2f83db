"""How to read a corpus file, where the file itself leaves a choice."""

from typing import Literal

from spanflow.settings.base import Settings


class ReadOptions(Settings):
    format: str | None = None
    encoding: str = "utf-8"
    word_column: int | str | None = None
    tag_column: int | str | None = None
    repair: Literal["begin", "discard"] | None = None
