"""The model that MLflow loads and serves. A copy of this file lies beside each version's weights."""

import sys
import threading
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, scoring_server

from spanflow.errors import InputError
from spanflow.registry.versions import TAGGER
from spanflow.serving.invocations import check_texts, guarded


class SpanTagger(PythonModel):
    def load_context(self, context: Any) -> None:
        from spanflow.tagger.tagger import Tagger

        self._tagger = Tagger.load(Path(__file__).parent / TAGGER)
        # The server answers on many threads. Taking turns bounds memory and leaves torch all the cores.
        self._turn = threading.Lock()
        if f"{scoring_server.__name__}.app" in sys.modules:
            scoring_server.invocations = guarded(scoring_server.invocations, scoring_server.InvocationsResponse)

    def predict(self, model_input: list[str], params: dict[str, Any] | None = None):  # type: ignore[no-untyped-def, override]
        """A record for each text. MLflow would take a return annotation for the signature's output."""
        try:
            check_texts(model_input)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        with self._turn:
            return self._tagger.tag(model_input)


set_model(SpanTagger())
