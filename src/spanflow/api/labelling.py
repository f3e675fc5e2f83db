"""What `spanflow label` does: gathers the posts and the model, serves the page, and adds the answers."""

import logging
import secrets
import signal
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from spanflow.api.curation import frozen_fit
from spanflow.api.dataset import add
from spanflow.api.inputs import Reading, sentences_of, texts_of
from spanflow.corpus.codec import IOB2
from spanflow.corpus.near_copies import keys_of
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.offsets import UNTYPED
from spanflow.corpus.record import without_unsure_spans
from spanflow.corpus.sentence import Provenance, Sentence
from spanflow.corpus.splitting import split_of
from spanflow.curation.advice import Adviser, Scored
from spanflow.curation.suggest import new_texts
from spanflow.dataset.adding import Added
from spanflow.dataset.answers import Answers, Draw, only_labelling, review_key
from spanflow.dataset.sources import list_files, locate, word_lists
from spanflow.dataset.splits import current_splits, erased_keys
from spanflow.errors import InputError, Origin
from spanflow.progress import quietly
from spanflow.quality.findings import counted
from spanflow.serving.guards import Guard
from spanflow.serving.labelling.app import Types, build_app
from spanflow.serving.labelling.desk import Desk
from spanflow.serving.labelling.refits import Refits
from spanflow.serving.server import bind, http_server
from spanflow.settings.data import Split
from spanflow.settings.loading import Configuration
from spanflow.settings.model import Fit
from spanflow.settings.validation import Validation
from spanflow.tagger.folder import Manifest
from spanflow.tagger.lists import WordLists
from spanflow.tagger.tagger import Tagger
from spanflow.workspace.layout import SPLITS, Workspace

log = logging.getLogger(__name__)


def label(name: str, file: str | None, *, port: int, fair: float, review: bool, read: Reading = None) -> str:
    """Serve the page until a person finishes the batch or stops the server, and say what became of the answers."""
    if file is None and not review:
        raise InputError("name the FILE of posts to label, or pass --review")
    if not 0 <= fair <= 1:
        raise InputError(f"--fair is {fair:g}, but a share is from 0 to 1")
    workspace = Workspace.find()
    configuration = Configuration.load(workspace.params)
    experiment, params = configuration.experiment(name), configuration.params
    dataset, fit = params.datasets[experiment.dataset], frozen_fit(workspace, experiment.fit)
    with only_labelling(workspace), bind("127.0.0.1", port) as listener, ExitStack() as held:
        answers, splits = Answers(workspace, experiment.dataset), current_splits(workspace, params, experiment.dataset)
        gold = [each for split in SPLITS for each in splits[split]]
        known, champion, lists = erased_keys(workspace) | answers.passed, None, None
        if review:
            from spanflow.curation.audit import find_suspects

            labelled = [*splits["train"], *splits["dev"]] if file is None else sentences_of(file, "FILE", read)
            suspects = [each for each in find_suspects(labelled, fit) if review_key(each.given) not in known]
            pool = held.enter_context(new_texts((_bare(each.given) for each in suspects), known - answers.passed))
            doubts = {sentence_key(each.given): each.suggested.spans for each in reversed(suspects)}
            desk, gold = Desk(pool, answers, lambda _: "review", 0, doubts), [*gold, *labelled]
        else:
            assert file is not None
            champion = _champion(workspace, name)
            lists = word_lists(workspace, files, gold) if (files := list_files(workspace, experiment.lists)) else None
            known |= {key for each in gold for key in keys_of(each)}
            posts = (_bare(each).with_spans(()) for each in texts_of(file, "FILE", read))
            pool = held.enter_context(new_texts(posts, known))
            with quietly():
                given = {each.split for each in locate(workspace, dataset)} & {"test"}
            desk = Desk(pool, answers, partial(draw_of, dataset.split, given) if fair else lambda _: "pick", fair)
        log.info("%s", pool)
        if not (pool.texts or answers.latest):
            return "There is nothing to review." if review else f"{file} has no post that is still to be labelled."

        seen = [*gold, *(each.sentence for each in answers.latest.values())]
        types, refits = _types(dataset.validation, seen, champion, lists), Refits(desk)
        if not review:
            log.info("Tagging the first posts")
            held.enter_context(refits.running(partial(_adviser, fit, splits["train"], splits["dev"], champion, lists)))
        summary = []

        def finish() -> str:
            batch = answers.gold()
            added = Added(**add(experiment.dataset, batch, workspace=workspace.root, yes=True)) if batch else None
            answers.close()
            summary.append(str(added or "No post was labelled, so nothing has changed."))
            server.should_exit = True
            return summary[0]

        token = _token(workspace)
        server = http_server(build_app(experiment.dataset, desk, types, refits, finish, Guard(token)))
        for number in (signal.SIGINT, signal.SIGTERM):  # which uvicorn raises again once it has stopped
            held.callback(signal.signal, number, signal.signal(number, server.handle_exit))
        listener.listen()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/#{token}"
        log.info("Label at %s\nCtrl-C stops, and keeps your answers", address)
        server.run([listener])
    kept = f"Stopped with {counted(len(answers.latest), 'answer')} saved. The same command goes on from there."
    return summary[0] if summary else kept


def _token(workspace: Workspace) -> str:
    """It keeps the machine's other accounts out. It is stored, so that an open tab goes on after a restart."""
    path = workspace.state / "labelling" / "token"
    path.touch(0o600)
    if not path.stat().st_size:
        path.write_text(secrets.token_hex(16))
    return path.read_text().strip()


def draw_of(settings: Split, given: Collection[str], post: Sentence) -> Draw:
    """A post that `add` would put in dev or test is a fair draw for it. Only the others may be picked."""
    split = split_of(post, settings, given)
    return "dev" if split == "dev" else "test" if split == "test" else "pick"


def _bare(sentence: Sentence) -> Sentence:
    """Whoever labels it on the page is its labeller, and the other cells of its row are not stored."""
    known = sentence.provenance or Provenance()
    origin = known.origin and Origin(Path(known.origin.file).name, known.origin.line)
    return replace(sentence, provenance=Provenance(origin, known.id), kept=None)


def _types(checks: Validation, seen: Sequence[Sentence], champion: Path | None, lists: WordLists | None) -> Types:
    if checks.labels and checks.grades.unknown_labels == "error":
        return Types(list(checks.labels), fixed=True)
    learnt = IOB2.decode(Manifest.read(champion).grammar.labels) if champion else ()
    names = {span.label for spans in (learnt, *(each.spans for each in seen)) for span in spans}
    return Types(sorted({*names, *(checks.labels or ()), *(lists.labels if lists else ())}) or [UNTYPED])


def _champion(workspace: Workspace, name: str) -> Path | None:
    from spanflow.registry.models import resolve_model

    try:
        return resolve_model(f"models:/{name}@champion", workspace.state)
    except InputError:
        log.info("%s has no champion yet", name)
        return None


def _adviser(
    fit: Fit, train: list[Sentence], dev: list[Sentence], champion: Path | None, lists: WordLists | None
) -> Adviser:
    tagger = champion and Tagger(champion, device=fit.training.device)

    def tagged(sentences: Sequence[Sentence]) -> Iterator[Scored]:
        assert tagger
        for found, chances in tagger.stream_with_logits(sentences):
            yield without_unsure_spans(found, tagger.threshold), chances

    return Adviser(fit, train, dev, tagged if tagger and tagger.has_learnt else None, lists)
