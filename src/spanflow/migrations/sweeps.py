"""Sweep scores of format 1: which release measured them, and what their runs were called.

A run's id is a hash of its plans. Format 1 hashed the keys below even at their defaults, and any other key only when it
differed from its default. Only the hash was stored, so today's plans are written out in that way to be compared.
"""

from typing import Any

_READ = """format encoding delimiter sheet header_line word_column tag_column text_column grouped_column phrase_column
    id_column already_split tag_names scheme repair offsets gaps relabel one_type"""
_VALIDATION = """grades labels min_sentences min_words max_words max_span_words min_span_share max_span_share
    min_label_share max_label_share max_unknown_share examples"""
_GRADES = """alignment invalid_tags unknown_labels empty_splits no_train_spans leaks small_splits empty_sentences
    sentence_length span_length span_share label_share labels_missing_from_train conflicting_duplicates
    inconsistent_phrases reading_notes over_window unknown_pieces stripped_vowel_signs"""
_HEAD = """kind generators strength_min strength_max exponential bidirectional regularisation magnitude orthogonality
    temporal freeze_after rate_factor"""
_TRAINING = """epochs batch_size learning_rate weight_decay schedule warmup clip_norm class_weights patience
    select_metric select_decoder first_phase_epochs embeddings frozen_layers batching device compile"""
_ALWAYS_HASHED = {
    "plan ingest": "sources files read split",
    "plan validate": "validation max_length",
    "plan augment": "augment files",
    "plan distil": "teacher teacher_files sources sentences",
    "plan prepare": "encoder encoder_files subwords train_sentences augment_use",
    "plan train": "data fit encoder_files keep_weights",
    "sources": "files read",
    "files": "split name fingerprint url",
    "read": _READ,
    "split": "seed test dev",
    "validation": _VALIDATION,
    "grades": _GRADES,
    "augment": "use source sentences seed",
    "subwords": "normalise max_length overlap labels",
    "fit": "encoder subwords head training seed",
    "head": _HEAD,
    "training": _TRAINING,
    "frozen": "layers spelling width context members dropout fine_tune fine_tune_epochs fine_tune_rate",
}
"""By the key under which an object lies."""
_NEVER_HASHED = {"plan prepare": {"teacher", "teacher_files"}}
"""Later keys that only repeat what another plan says."""


def name_the_release(stored: dict[str, Any]) -> dict[str, Any]:
    """Both releases that wrote format 1 called themselves 0.1.0. Only the second named a run's decoder."""
    names = {True: "0.1.0", False: "0.1.0 (first release)"}
    runs = [{**run, "measured_with": names["decoder" in run]} for run in stored["runs"]]
    return {**stored, "runs": runs}


def as_first_hashed(key: str, whole: Any, changed: Any, *, fine_tune_on_gpu: bool = False) -> Any:
    """The value under `key`, such as `plan train`, from all of its keys and from those that are not at their defaults.

    `fine_tune: gpu` was the default, and meant `never` on a CPU. `gaps: keep` has replaced `cover` as the default.
    """
    if isinstance(whole, list) and changed:
        return [as_first_hashed(key, *pair) for pair in zip(whole, changed, strict=True)]
    if isinstance(whole, dict) and key in _ALWAYS_HASHED:
        changed = changed or {}
        names = whole.keys() & {*_ALWAYS_HASHED[key].split(), *changed} - _NEVER_HASHED.get(key, set())
        return {
            name: as_first_hashed(name, whole[name], changed.get(name), fine_tune_on_gpu=fine_tune_on_gpu)
            for name in names
        }
    if (key, whole) == ("fine_tune", "never") and fine_tune_on_gpu:
        return "gpu"
    return "cover" if (key, whole) == ("gaps", "keep") else whole
