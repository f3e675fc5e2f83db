"""A module for each file format, and the parts that several share. `catalogue` lists the formats."""

from collections.abc import Iterable, Sequence

from spanflow.errors import Origin

Cell = str | int | float
TableRows = Iterable[tuple[Sequence[Cell], Origin | None]]
