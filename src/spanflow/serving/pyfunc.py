"""The model that MLflow loads and serves. A copy of this file lies beside each version's weights."""

import sys
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, scoring_server

_MODEL = Path(__file__).parent


def _find_spanflow() -> None:
    """The version's own copy of spanflow is used only where none is installed, so that it never hides one."""
    installed = find_spec("spanflow")
    if installed is None or installed.origin is None:
        sys.path.append(str(_MODEL / "code" / "spanflow.zip"))
    if find_spec("spanflow.serving") is None:
        raise MlflowException("the installed spanflow is older than this model; upgrade it, or load the model without")


class SpanTagger(PythonModel):
    """A registered version as an MLflow model: a list of texts in, a record for each out."""

    def load_context(self, context: Any) -> None:
        _find_spanflow()
        from spanflow.registry.versions import TAGGER
        from spanflow.serving.invocations import guarded
        from spanflow.tagger.tagger import Tagger

        self._tagger = Tagger.load(_MODEL / TAGGER)
        # The server answers on many threads. Taking turns bounds memory and leaves torch all the cores.
        self._turn = threading.Lock()
        # MLflow's server has no hook for a request. This changes only a process that serves nothing but this model.
        if f"{scoring_server.__name__}.app" in sys.modules:
            scoring_server.invocations = guarded(scoring_server.invocations, scoring_server.InvocationsResponse)

    def predict(self, model_input: list[str], params: dict[str, Any] | None = None):  # type: ignore[no-untyped-def, override]
        """A record for each text. MLflow would take a return annotation for the signature's output."""
        from spanflow.errors import InputError
        from spanflow.serving.invocations import check_texts

        try:
            check_texts(model_input)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        with self._turn:
            return self._tagger.tag(model_input)


set_model(SpanTagger())
