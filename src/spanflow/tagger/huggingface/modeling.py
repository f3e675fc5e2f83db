"""What transformers loads from the folder: a pipeline, and a model for the heads that transformers has no class for.

Both run spanflow's own tagger, whose modules lie beside this one, so they give the spans that `spanflow tag` gives.
"""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, Pipeline, PreTrainedConfig, PreTrainedModel
from transformers.dynamic_module_utils import custom_object_save

from spanflow.corpus.record import Record
from spanflow.files import write_json
from spanflow.tagger.encoder.pretrained import TorchEncoder
from spanflow.tagger.encoder.sources import TOKENIZER
from spanflow.tagger.folder import HEAD_WEIGHTS, Manifest
from spanflow.tagger.tagger import Tagger, Text

_TEXTS_PER_BATCH = 256


def _key(file: str, name: str) -> str:
    """torch allows no dot in a parameter's own name."""
    return f"{Path(file).stem}_{name}".replace(".", "_")


class SpanflowConfig(PreTrainedConfig):
    """The configuration of an exported model whose head transformers has no class for."""

    model_type = "spanflow"

    encoder_config: dict[str, Any] | None = None
    weight_shapes: dict[str, dict[str, list[int]]] | None = None
    """Of the head and the context layers, by the file and the name that they have in a spanflow model."""
    spanflow: dict[str, Any] | None = None
    """The JSON files that the tagger reads, by their names. A stock model's configuration has this key too."""


class SpanflowForTokenClassification(PreTrainedModel):
    """Holds the weights of such a model. Only `SpanTaggingPipeline` runs it."""

    config_class = SpanflowConfig
    base_model_prefix = "backbone"

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.backbone = AutoModel.from_config(AutoConfig.for_model(**config.encoder_config))
        if getattr(self.backbone, "pooler", None) is not None:
            self.backbone.pooler = None
        self.readout = nn.ParameterDict(
            {
                _key(file, name): nn.Parameter(torch.zeros(shape), requires_grad=False)
                for file, shapes in config.weight_shapes.items()
                for name, shape in shapes.items()
            }
        )
        self.post_init()

    def readout_weights(self) -> dict[str, dict[str, Tensor]]:
        return {
            file: {name: self.readout[_key(file, name)] for name in shapes}
            for file, shapes in self.config.weight_shapes.items()
        }

    def forward(self, *arguments: Any, **named: Any) -> NoReturn:
        raise TypeError(
            "this model scores whole words and sentences, so it has no logits for single pieces. Give it text, "
            'through pipeline("span-tagging", model=FOLDER, trust_remote_code=True)'
        )


def tagger_of(model: Any, tokenizer: Any) -> Tagger:
    """A tagger that runs the encoder of `model`, a stock token classifier or the one above, where it lies."""
    stock = hasattr(model, "classifier")
    weights = {HEAD_WEIGHTS: model.classifier.state_dict(prefix="classifier.")} if stock else model.readout_weights()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, content in model.config.spanflow.items():
            write_json(folder / file, content)
        for file, tensors in weights.items():
            save_file({key: value.detach().float().cpu() for key, value in tensors.items()}, folder / file)
        # transformers leaves its last call's limits set here, and sets them anew for the next.
        tokenizer.backend_tokenizer.no_truncation()
        tokenizer.backend_tokenizer.no_padding()
        tokenizer.backend_tokenizer.save(str(folder / TOKENIZER), pretty=False)
        lower = Manifest.read(folder).lower_layers
        return Tagger(folder, encoder=TorchEncoder(folder, lower=lower, loaded=model.base_model))


class SpanTaggingPipeline(Pipeline):
    """Gives each text's spans in the form of an aggregated `token-classification` pipeline. Texts are never cut."""

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.tagger = tagger_of(self.model, self.tokenizer)

    def _sanitize_parameters(
        self, min_score: float | None = None, aggregation_strategy: str | None = None, stride: int | None = None
    ) -> tuple[dict[str, Any], ...]:
        """The stock pipeline's two options are taken, but have nothing left to do."""
        return {}, {} if min_score is None else {"min_score": min_score}, {}

    def preprocess(self, text: Text) -> Text:
        return text

    def _forward(self, text: Text, **options: Any) -> list[Record]:
        return self.tagger.tag([text], **options)[0].spans

    def forward(self, text: Text, **options: Any) -> list[Record]:
        """There are no tensors to move between devices."""
        return self._forward(text, **options)

    def postprocess(self, spans: Sequence[Record]) -> list[dict[str, Any]]:
        return [
            {"entity_group": span.label, "score": span.score, "word": span.text, "start": span.start, "end": span.end}
            | ({"parts": span["parts"]} if "parts" in span else {})
            for span in spans
        ]

    def get_iterator(
        self, texts: Iterable[Text], _workers: int, _batch_size: int, _before: Any, options: Any, _after: Any
    ) -> Iterator[list[dict[str, Any]]]:
        """The tagger makes its own batches, which need no padding."""
        remaining = iter(texts)
        while batch := list(islice(remaining, _TEXTS_PER_BATCH)):
            yield from (self.postprocess(record.spans) for record in self.tagger.tag(batch, **options))

    def save_pretrained(self, save_directory: Path | str, **options: Any) -> None:
        super().save_pretrained(save_directory, **options)
        custom_object_save(self, save_directory)
