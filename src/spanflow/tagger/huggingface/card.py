"""The folder's README.md: the model card, with the Hub's metadata and how to use the model."""

from spanflow.settings.model import span_limit
from spanflow.tagger.folder import Manifest
from spanflow.version import __version__

TASK = "span-tagging"

_METADATA = """---
language: hi
library_name: transformers
pipeline_tag: token-classification
tags: [spanflow]
---
"""
_UNREGISTERED = """# A span tagger

Exported with spanflow {version}. It has a {head} head{context}{decoder}.

## Limits

- This model was exported from a folder, which records no scores, data or licences. Export a registered version to
  get a card with those. The licences of its training data and of its encoder apply.
- {limit}
"""
_USE = f"""## Use

Run `pip install -r requirements.txt`; spanflow itself is not needed. The `spanflow_*.py` files here are its tagger.

```python
from transformers import pipeline

tag = pipeline("{TASK}", model="PATH/TO/THIS/FOLDER", trust_remote_code=True)
tag("राम ने आज सबको चूना लगाया।")
```

This gives the spans that `spanflow tag` gives, each with `entity_group`, `score`, `word`, `start` and `end`. It also
takes a list of texts, and `min_score`. A long text is read in overlapping windows. A span with a gap also has `parts`.
"""
_STOCK = """
The weights are those of a stock token classifier, so `AutoModelForTokenClassification` and the `token-classification`
pipeline load them without any code from this folder. A word's label is that of its first piece. The stock pipeline's
spans can differ, because it splits words in its own way, labels each one alone, has no calibration or threshold, and
cuts a text off at {length} pieces unless it is given `stride`.
"""
_OWN_CODE = """
transformers has no class for this model's head, so loading it always takes `trust_remote_code=True`. The tasks
`token-classification` and `ner` run the same pipeline. The model takes text, not `input_ids`, and only predicts.
"""


def readme(manifest: Manifest, card: str | None, *, stock: bool) -> str:
    """`card` is the registered version's. The instructions go before its first section."""
    context = " over context layers" if manifest.context else ""
    decoder = "" if manifest.head.kind == "spans" else f", and decodes with `{manifest.decoder}`"
    card = card or _UNREGISTERED.format(
        version=__version__, head=manifest.head.kind, context=context, decoder=decoder, limit=span_limit(manifest.head)
    )
    opening, mark, rest = card.partition("\n## ")
    note = _STOCK.format(length=manifest.frame.max_length) if stock else _OWN_CODE
    return "\n".join([_METADATA, opening, _USE + note]) + mark + rest
