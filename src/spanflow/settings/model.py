"""Settings of the tagger and its training."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from spanflow.settings.base import Count, Metric, Number, Positive, Settings, Share, unless_default

ENCODERS = {
    "minilm": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "xlm-r": "FacebookAI/xlm-roberta-base",
    "muril": "google/muril-base-cased",
    "indicbert": "ai4bharat/indic-bert",
    "indicbert-v2": "ai4bharat/IndicBERTv2-MLM-Sam-TLM",
    "mbert": "google-bert/bert-base-multilingual-cased",
    "bert": "google-bert/bert-base-cased",
}


def encoder_id(name: str) -> str:
    """The Hugging Face name behind a short name. Any other name, or a folder, stands for itself."""
    return ENCODERS.get(name.lower(), name)


Encoder = Annotated[str, Field(min_length=1), AfterValidator(encoder_id)]
Decoder = Literal["argmax", "bio_mask", "viterbi"]


class Subwords(Settings):
    """How words become the encoder's input."""

    normalise: bool = True
    max_length: Annotated[Positive, Field(ge=8)] = 128
    overlap: Annotated[Share, Field(le=0.5)] = 0.25
    labels: Literal["first", "all"] = "first"


class SoftmaxHead(Settings):
    kind: Literal["softmax"] = "softmax"


class FlowHead(Settings):
    kind: Literal["flow"] = "flow"
    generators: Positive = 8
    strength_min: Share = 0.1
    strength_max: Share = 0.5
    exponential: Literal["taylor", "exact"] = "taylor"
    bidirectional: bool = False
    regularisation: Number = 0.1
    magnitude: Number = 1.0
    orthogonality: Number = 0.01
    temporal: Number = 0.01
    freeze_after: Count | None = None

    @model_validator(mode="after")
    def _strength_rises(self) -> Self:
        if self.strength_min > self.strength_max:
            raise ValueError(f"strength_min {self.strength_min} is above strength_max {self.strength_max}")
        return self


class CrfHead(Settings):
    kind: Literal["crf"] = "crf"
    rate_factor: Annotated[Number, Field(gt=0)] = 100.0


Head = Annotated[SoftmaxHead | FlowHead | CrfHead, Field(discriminator="kind")]


class Training(Settings):
    epochs: Positive = 10
    batch_size: Positive = 8
    learning_rate: Annotated[Number, Field(gt=0)] = 1e-4
    weight_decay: Number = 0.01
    schedule: Literal["linear", "constant"] = "linear"
    warmup: Share = 0.1
    clip_norm: Number = 1.0
    class_weights: Literal["none", "inverse_frequency"] = "none"
    patience: Positive | None = 3
    select_metric: Metric = "span_f1"
    select_decoder: Decoder = "viterbi"
    first_phase_epochs: Positive = 1
    embeddings: Literal["used", "dense", "frozen"] = "used"
    frozen_layers: Count = 0
    batching: Literal["packed", "by_length", "padded"] = "packed"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    compile: bool = False
    layers: Positive | None = unless_default(None)
    head_rate_factor: Annotated[Number, Field(gt=0)] = unless_default(1.0)
    layer_rate_decay: Annotated[Share, Field(gt=0)] = unless_default(1.0)
    label_smoothing: Annotated[Share, Field(lt=1)] = unless_default(0.0)
    keep_last: Positive | None = unless_default(None)
    precision: Literal["auto", "float32", "bfloat16"] = unless_default("auto")

    @model_validator(mode="after")
    def _has_the_epochs_to_keep(self) -> Self:
        if self.keep_last and self.keep_last > self.epochs:
            raise ValueError(f"keep_last is {self.keep_last}, but there are only {self.epochs} epochs")
        return self


class Fit(Settings):
    """All that decides the weights, given the data."""

    encoder: Encoder = ENCODERS["minilm"]
    subwords: Subwords = Subwords()
    head: Head = SoftmaxHead()
    training: Training = Training()
    seed: Annotated[Count, Field(lt=2**63)] = 1

    @model_validator(mode="after")
    def _crf_has_no_loss_per_word(self) -> Self:
        if self.head.kind == "crf" and self.training.class_weights != "none":
            raise ValueError(
                "a CRF scores whole sentences, so it has no loss per word for class weights to scale; "
                "set training.class_weights to none, or choose another head"
            )
        if self.head.kind == "crf" and self.training.label_smoothing:
            raise ValueError(
                "a CRF scores whole sentences, so it has no label per word to smooth; "
                "set training.label_smoothing to 0, or choose another head"
            )
        return self
