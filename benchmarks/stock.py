"""The baselines: Hugging Face's Trainer and pipeline, as their documentation uses them and at their best settings."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoModelForTokenClassification, AutoTokenizer

from benchmarks.workers import clock, peak_memory
from spanflow.corpus.codec import tags_of
from spanflow.corpus.sentence import Sentence
from spanflow.settings.model import Fit
from spanflow.tagger.encoder.devices import pick_precision

_LABELS = ("B", "I", "O")


def _gpu_precision() -> torch.dtype:
    return pick_precision("auto", torch.device("cuda"))


def _load(encoder: Path | str) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    transformers.set_seed(0)
    model = AutoModelForTokenClassification.from_pretrained(encoder, id2label=dict(enumerate(_LABELS)))
    return model, AutoTokenizer.from_pretrained(encoder)


def _features(sentence: Sentence, tokenizer: Any, max_length: int) -> dict[str, list[int]]:
    encoded = tokenizer(list(sentence.words), is_split_into_words=True, truncation=True, max_length=max_length)
    words = encoded.word_ids()
    labels = [
        -100 if word in (None, before) else _LABELS.index(tags_of(sentence)[word])
        for before, word in zip([None, *words], words, strict=False)
    ]
    return {**encoded, "labels": labels}


class _Stopwatch(transformers.TrainerCallback):
    def __init__(self, device: str) -> None:
        self.device, self.marks = device, [0.0]

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        self.marks.append(clock(self.device))

    on_epoch_end = on_epoch_begin


def train_epoch(sentences: Sequence[Sentence], fit: Fit, by_length: bool) -> dict[str, float]:
    """One epoch with dynamic padding and fused AdamW, after a step that allocates the optimiser's state.

    Trainer's own `group_by_length` sorts within a quarter of the data at most, which on a small sample leaves far more
    padding than on a corpus. So `by_length` sorts the whole sample.
    """
    model, tokenizer = _load(fit.encoder)
    training, device = fit.training, fit.training.device
    features = [_features(sentence, tokenizer, fit.subwords.max_length) for sentence in sentences]
    if by_length:
        features.sort(key=lambda each: len(each["input_ids"]))
    optimiser = torch.optim.AdamW(model.to(device).parameters(), training.learning_rate, fused=True)
    collator, stopwatch, padded = transformers.DataCollatorForTokenClassification(tokenizer), _Stopwatch(device), []

    def collate(batch: list[Any]) -> Any:
        tensors = collator(batch)
        padded.append(tensors["input_ids"].numel())
        return tensors

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=training.batch_size,
            train_sampling_strategy="sequential" if by_length else "random",
            seed=fit.seed,
            use_cpu=device == "cpu",
            bf16=device == "cuda" and _gpu_precision() == torch.bfloat16,
            fp16=device == "cuda" and _gpu_precision() == torch.float16,
            dataloader_pin_memory=device == "cuda",
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        for data in (features[:2], features):
            padded.clear()
            transformers.Trainer(
                model, arguments, collate, data, callbacks=[stopwatch], optimizers=(optimiser, None)
            ).train()
    pieces = sum(len(each["input_ids"]) for each in features)
    seconds = stopwatch.marks[-1] - stopwatch.marks[-2]
    return {"seconds": seconds, "pieces": pieces, "padding": 1 - pieces / sum(padded), "memory": peak_memory(device)}


def pipeline(encoder: Path, device: str) -> Callable[..., object]:
    model, tokenizer = _load(encoder)
    dtype = _gpu_precision() if device == "cuda" else torch.float32
    return transformers.pipeline("token-classification", model=model.to(dtype), tokenizer=tokenizer, device=device)
