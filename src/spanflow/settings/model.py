"""Settings of the tagger and its training."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from spanflow.settings.base import Count, Metric, Number, Positive, Settings, Share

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
    short, at, revision = name.partition("@")
    return ENCODERS.get(short.lower(), short) + at + revision


Encoder = Annotated[str, Field(min_length=1), AfterValidator(encoder_id)]
Decoder = Literal["argmax", "bio_mask", "viterbi"]

Precision = Annotated[Share, Field(gt=0)]


class Subwords(Settings):
    """How words become the encoder's input."""

    normalise: bool = True
    """Give the encoder NFC text without invisible characters."""
    max_length: Annotated[Positive, Field(ge=8)] = 128
    """Pieces in a window."""
    overlap: Annotated[Share, Field(le=0.5)] = 0.25
    """The share of a window that the next repeats."""
    labels: Literal["first", "all"] = "first"
    """Which of a word's pieces are trained."""


class SoftmaxHead(Settings):
    """Scores each word's tags alone."""

    kind: Literal["softmax"] = "softmax"


class FlowHead(Settings):
    """Mixes each word's tag scores with a learned rotation of its neighbour's."""

    kind: Literal["flow"] = "flow"
    generators: Positive = 8
    """The number of learned matrices."""
    strength_min: Share = 0.1
    """The flow's weight at the start."""
    strength_max: Share = 0.5
    """The flow's weight at the end."""
    exponential: Literal["taylor", "exact"] = "taylor"
    """How the matrix exponential is computed."""
    bidirectional: bool = False
    """Also transport from the next word."""
    regularisation: Number = 0.1
    """The weight of all three regularisers."""
    magnitude: Number = 1.0
    """Penalises large coefficients."""
    orthogonality: Number = 0.01
    """Penalises departures from a rotation."""
    temporal: Number = 0.01
    """Penalises changes between adjacent words."""
    freeze_after: Count | None = None
    """Freeze the flow after this many epochs."""

    @model_validator(mode="after")
    def _strength_rises(self) -> Self:
        if self.strength_min > self.strength_max:
            raise ValueError(f"strength_min {self.strength_min} is above strength_max {self.strength_max}")
        return self


class CrfHead(Settings):
    """Scores a whole sentence's tags together, with a conditional random field."""

    kind: Literal["crf"] = "crf"
    rate_factor: Annotated[Number, Field(gt=0)] = 100.0
    """Multiplies the transition scores' learning rate."""


LONGEST_SPAN = 32
"""The most words that a span head covers unless it is told otherwise."""


class SpansHead(Settings):
    """Predicts spans directly, so they may nest, overlap, have gaps or share their words."""

    kind: Literal["spans"] = "spans"
    width: Annotated[Positive, Field(le=1024)] = 64
    """The width of the layer that scores a span."""
    min_probability: Annotated[Share, Field(ge=0.001)] = 0.4
    """Spans that the head finds less likely, before calibration, are never given."""
    span_weight: Annotated[Number, Field(gt=0)] | None = None
    """How much more a missed span costs in training than a false one. By default 1, and up to 4 if spans are rare."""
    batch_factor: Positive | None = None
    """On cached states, multiplies the batch size, and the rate by its root. By default 2 from 2,000 sentences, else 1.

    A student's is 1 by default.
    """
    longest: Annotated[Positive, Field(le=62)] | None = None
    """The most words from a span's first to its last. By default the most in train, up to 32."""
    gaps: bool | None = None
    """Whether a span may have gaps. By default, whether one in train has."""
    overlaps: bool | None = None
    """Whether spans may share a word. By default, whether two in train do."""


class AutoHead(Settings):
    """The span head if train has spans that tags can't say. Else the CRF, or softmax for a teacher's probabilities."""

    kind: Literal["auto"] = "auto"
    rate_factor: Annotated[Number, Field(gt=0)] = CrfHead().rate_factor
    """The CRF's, if it is chosen."""


Head = Annotated[SoftmaxHead | FlowHead | CrfHead | SpansHead | AutoHead, Field(discriminator="kind")]


class HeadKind(NamedTuple):
    """A head's two classes, each as `MODULE.CLASS` in `tagger/heads`."""

    learner: str
    """The torch module that is trained."""
    readout: str = "readout.Readout"
    """What predicts from its weights, in numpy."""
    loss_per_word: bool = True
    """Whether it can take class weights, label smoothing and a teacher's probabilities."""


HEADS = {
    "softmax": HeadKind("softmax.Softmax"),
    "flow": HeadKind("flow.Flow", "readout.FlowReadout"),
    "crf": HeadKind("crf.Crf", "readout.CrfReadout", loss_per_word=False),
    "spans": HeadKind("spans.Spans", "envelopes.SpanReadout", loss_per_word=False),
}
"""Every head, by its `kind`. Training replaces `auto` with one of these."""


def without_loss_per_word(head: Head) -> str | None:
    """The start of a message that says why the head has no loss for each word. None if it has one."""
    if head.kind in HEADS and HEADS[head.kind].loss_per_word:
        return None
    names = {"crf": "a CRF scores whole sentences", "auto": "the default head scores whole sentences or spans"}
    return names.get(head.kind, f"a {head.kind} head scores whole spans")


def span_limit(head: Head) -> str:
    """What a trained head's spans can be, as a sentence for a model card."""
    if not isinstance(head, SpansHead):
        return "Spans are runs of whole words. They can't nest, overlap or have gaps."
    gaps, overlaps = ("may" if each else "can't" for each in (head.gaps, head.overlaps))
    return f"Spans run over at most {head.longest} whole words. They {overlaps} overlap and {gaps} have gaps."


class Flag(Settings):
    """What `flagged` is to give on dev. With neither, a post is flagged if it is likelier to have a span than not."""

    precision: Precision | None = None
    """The share of flagged posts that have a span."""
    recall: Annotated[Share, Field(gt=0)] | None = None
    """The share of posts with a span that are flagged."""

    @model_validator(mode="after")
    def _has_one_aim(self) -> Self:
        if self.precision and self.recall:
            raise ValueError("one threshold can't be chosen for both; give precision or recall")
        return self


class Training(Settings):
    """How the weights are learnt."""

    epochs: Positive = 10
    """The most epochs."""
    batch_size: Positive = 8
    """Sentences in a step."""
    learning_rate: Annotated[Number, Field(gt=0)] = 1e-4
    """The rate after warm-up."""
    weight_decay: Number = 0.01
    """AdamW's weight decay."""
    schedule: Literal["linear", "constant"] = "linear"
    """The rate's course after warm-up."""
    warmup: Share = 0.1
    """The share of steps with a rising rate."""
    clip_norm: Number = 1.0
    """The gradient's largest norm; 0 disables clipping."""
    class_weights: Literal["none", "inverse_frequency"] = "none"
    """How the loss weighs labels."""
    patience: Positive | None = 3
    """Stop after this many epochs without improvement."""
    select_metric: Metric = "span_f1"
    """The dev score that picks the kept epoch."""
    select_decoder: Decoder = "viterbi"
    """The decoder for that score."""
    first_phase_epochs: Positive = 1
    """Epochs on augmented or distilled sentences."""
    weak_weight: Share | None = None
    """What a weak sentence counts for beside a gold one: the share of them in each epoch. By default folds choose."""
    embeddings: Literal["used", "dense", "frozen"] = "used"
    """Which embedding rows are trained."""
    frozen_layers: Count = 0
    """Freeze the embeddings and this many layers."""
    batching: Literal["packed", "by_length", "padded"] = "packed"
    """How a batch is laid out."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """Where to train."""
    compile: bool = False
    """Use `torch.compile` on a GPU."""
    layers: Positive | None = None
    """Keep only this many lowest layers."""
    head_rate_factor: Annotated[Number, Field(gt=0)] = 1.0
    """Multiplies the head's learning rate."""
    layer_rate_decay: Annotated[Share, Field(gt=0)] = 1.0
    """Each layer's rate, relative to the one above."""
    label_smoothing: Annotated[Share, Field(lt=1)] = 0.0
    """The share of weight spread over all labels."""
    keep_last: Positive | None = None
    """Average this many last epochs instead of selecting one."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """The precision of the encoder's matrix products."""

    @model_validator(mode="after")
    def _has_the_epochs_to_keep(self) -> Self:
        if self.keep_last and self.keep_last > self.epochs:
            raise ValueError(f"keep_last is {self.keep_last}, but there are only {self.epochs} epochs")
        return self


def _whatever_the_device(choice: object) -> object:
    """Stored settings and models may say `gpu`, which meant `never` on every machine but one with CUDA."""
    return "never" if choice == "gpu" else choice


class Frozen(Settings):
    """Training on an encoder's cached states, through context layers."""

    layers: Annotated[tuple[Count, ...], Field(min_length=1)] | None = None
    """The layers whose states are read. By default the last one kept, and those at a half and three quarters of it.
    `[0]` reads only the input embeddings, so the model has no transformer."""
    states: Literal["float32", "int8"] = "float32"
    """The form of the encoder that gives them. With `int8`, the layers learn from just what they will read once the
    model has shipped. A model that is fine-tuned, or that ships as float weights, takes `float32`."""
    spelling: Annotated[Count, Field(le=256)] = 16
    """The width of a word's spelling features; 0 for none."""
    width: Annotated[Positive, Field(le=4096)] = 128
    """The width of the context layers."""
    context: Annotated[tuple[Positive, ...], Field(max_length=32)] = (1, 1)
    """For each convolution, how many words away it looks on either side."""
    members: Annotated[Positive, Field(le=32)] = 3
    """How many sets of context layers are trained and averaged."""
    dropout: Annotated[Share, Field(lt=1)] = 0.3
    """Of the context layers."""
    fine_tune: Annotated[Literal["always", "never"], BeforeValidator(_whatever_the_device)] = "never"
    """Whether to go on and train the encoder too."""
    fine_tune_epochs: Positive = 4
    """Epochs of that fine-tuning."""
    fine_tune_rate: Annotated[Number, Field(gt=0)] = 3e-5
    """The encoder's learning rate in it."""
    first_phase: Literal["layers", "encoder"] = "layers"
    """What a first phase trains."""

    @property
    def has_transformer(self) -> bool:
        return self.layers != (0,)

    @model_validator(mode="after")
    def _embeddings_stand_alone(self) -> Self:
        trains_encoder = self.fine_tune == "always" or self.first_phase == "encoder"
        if self.layers and 0 in self.layers and (len(self.layers) > 1 or trains_encoder):
            raise ValueError("layer 0 is the input embeddings, which can't be trained or read beside other layers")
        return self


class Fit(Settings):
    """All that decides the weights, given the data."""

    encoder: Encoder = ENCODERS["minilm"]
    """A short name, Hugging Face name or folder."""
    subwords: Subwords = Subwords()
    head: Head = SoftmaxHead()
    training: Training = Training()
    seed: Annotated[Count, Field(lt=2**63)] = 1
    """Seeds training, but not the split."""
    frozen: Frozen | None = None

    @property
    def has_transformer(self) -> bool:
        return self.frozen is None or self.frozen.has_transformer

    def shipped_as(self, *, int8: bool) -> Self:
        """The settings with float32 states, unless the frozen encoder will answer in int8."""
        if self.frozen is None or (int8 and self.has_transformer and self.frozen.fine_tune == "never"):
            return self
        return self.model_copy(update={"frozen": self.frozen.model_copy(update={"states": "float32"})})

    @model_validator(mode="after")
    def _context_layers_see_words(self) -> Self:
        if self.frozen and self.subwords.labels == "all":
            raise ValueError(
                "context layers join a word's pieces, so the pieces have no labels of their own; "
                "set subwords.labels to first, or frozen to null"
            )
        return self

    @model_validator(mode="after")
    def _head_has_a_loss_per_word(self) -> Self:
        cause = without_loss_per_word(self.head)
        if self.head.kind == "spans" and self.subwords.labels == "all":
            raise ValueError(f"{cause}, so pieces have no labels; set subwords.labels to first, or choose another head")
        if cause and self.training.class_weights != "none":
            raise ValueError(
                f"{cause}, so it has no loss per word for class weights to scale; "
                "set training.class_weights to none, or choose another head"
            )
        if cause and self.training.label_smoothing:
            raise ValueError(
                f"{cause}, so it has no label per word to smooth; "
                "set training.label_smoothing to 0, or choose another head"
            )
        return self
