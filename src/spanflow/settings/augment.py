"""Whether and how rule-labelled sentences join the training data."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from spanflow.settings.base import Count, Positive, Settings, unless_default


class Augment(Settings):
    use: Literal["none", "alone", "mixed", "first"] = "none"
    """How the augmented sentences join the gold ones."""
    source: Annotated[str, Field(min_length=1)] = "ltrc"
    """The name of the dataset entry whose files are read."""
    sentences: Positive = 5000
    """How many sentences to make."""
    seed: Count = 1
    """Picks the sample."""
    labels: Literal["groups", "syntax"] = unless_default("groups")
    """The rules' word groups, or the source's own parts of speech and chunks."""

    @model_validator(mode="after")
    def _syntax_comes_first(self) -> Self:
        if self.labels == "syntax" and self.use in ("alone", "mixed"):
            raise ValueError("syntax labels are not the dataset's, so they can only be learned with `use: first`")
        return self
