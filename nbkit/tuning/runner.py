"""Drives studies on a back end from one thread. It is the only writer of their journals."""

import atexit
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from nbkit.backends.choice import check_cluster, open_session
from nbkit.backends.protocol import Answered, Engine, Event, Joined, Session
from nbkit.errors import counted
from nbkit.tuning.messages import Batch
from nbkit.tuning.scheduler import Scheduler
from nbkit.tuning.study import Study

# Below this, a second thread costs a fit more than it saves.
_CELLS_PER_THREAD = 100_000
_GRACE_SECONDS = 0.7


@dataclass(frozen=True)
class Progress:
    """A moment of a run. `seconds_left` is ``None`` until there is something to go by."""

    share: float
    seconds: float
    seconds_left: float | None
    engines: int
    statuses: Counter[str]


class Runner:
    """Starts at once. `finished` resolves when the engines are free again, however the run ended."""

    def __init__(
        self,
        studies: Sequence[Study],
        cluster: Any,
        on_study_done: Callable[[Study], None] = lambda study: None,
    ) -> None:
        check_cluster(cluster)
        self.studies = {study.name: study for study in studies}
        self.finished: Future[None] = Future()
        self.finished.set_running_or_notify_cancel()
        self.stopping = threading.Event()
        self._on_study_done = on_study_done
        self._scheduler = Scheduler()
        self._engines: set[Engine] = set()
        self._session: Session | None = None
        self._started = time.monotonic()
        self._working_since: float | None = None
        self._ended: float | None = None
        self._begun: set[Any] = set()

        # Heavy studies go first, so that light ones fill the gaps at the end.
        for study in sorted(studies, key=lambda study: -study.guessed_seconds):
            for contest in study.contests:
                self._scheduler.add(contest)
        self._replay_journals()
        if not self._scheduler.is_over:
            unfinished = [study for study in studies if not study.is_over]
            workers = {study.name: study.worker for study in unfinished}
            self._session = open_session(cluster, workers, sum(study.guessed_seconds for study in unfinished))
        atexit.register(self.stop)
        self._thread = threading.Thread(target=self._run, name="nbkit-search", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Stop, and wait until the engines are free."""
        self.stopping.set()
        self._thread.join(30)

    def progress(self) -> Progress:
        """How far the run has got. It is safe to call from any thread."""
        contests, now = list(self._scheduler.contests), self._ended or time.monotonic()
        size, done = sum(each.size for each in contests), sum(each.done for each in contests)
        fitted = done - sum(each.recalled for each in contests)
        left = (
            (now - self._working_since) * (size - done) / fitted
            if self._working_since and fitted > 0
            else None
        )
        finals = [study.final for study in self.studies.values()]
        statuses = Counter(outcome.status for final in finals for outcome in list(final.outcomes.values()))
        share = min(done / size, 1.0) if size else 1.0
        return Progress(share, now - self._started, left, len(self._engines), statuses)  # type: ignore[arg-type]

    def _replay_journals(self) -> None:
        """Settle what earlier runs have done, so that a finished search starts no engine."""
        for contest in self._scheduler.contests:  # The list grows as inner contests end.
            contest.open_recalled()
            self._advance_studies()

    def _run(self) -> None:
        try:
            with ExitStack() as cleanup:
                cleanup.callback(self._wind_up)
                if self._session:
                    cleanup.callback(self._session.close)
                    self._work(self._session)
        except BaseException as error:
            self.finished.set_exception(error)
        else:
            self.finished.set_result(None)

    def _wind_up(self) -> None:
        atexit.unregister(self.stop)
        self._ended = time.monotonic()
        for study in self.studies.values():
            study.close()
            if not study.is_over:
                study.ended = self._ended
            for note in self._session.notes if self._session else ():
                study.note(note)
        self._session = None

    def _work(self, session: Session) -> None:
        while not self._scheduler.is_over and not self.stopping.is_set():
            for event in session.poll(0.05):
                self._take(event)
            self._advance_studies()
            for engine, name, batch in self._scheduler.assign():
                assert isinstance(engine, Engine)
                self._send(session, engine, self.studies[name], batch)
            self._advance_studies()
            # The first fits pay for imports and caches, so they say little about the rest.
            if self._working_since and (worked := time.monotonic() - self._working_since) > 1:
                session.expect(self._scheduler.seconds_left(untimed=worked))
        # Pieces are short, so most end within a moment and need not be redone.
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._scheduler.is_busy and self.stopping.is_set() and time.monotonic() < deadline:
            for event in session.poll(0.05):
                self._take(event)
            self._advance_studies()

    def _send(self, session: Session, engine: Engine, study: Study, batch: Batch) -> None:
        self._working_since = self._working_since or time.monotonic()
        if study.name not in self._begun:
            self._begun.add(study.name)
            study.started = time.monotonic()
        settings = ", ".join(f"{name}={value!s:.20}" for name, value in batch.pieces[0].params.items())
        threads = max(min(engine.threads, study.cells // _CELLS_PER_THREAD), 1)
        label = f"{study.name}: {counted(len(batch.pieces), 'fit')} {settings}"
        session.submit(engine, study.name, replace(batch, threads=threads), label.strip())

    def _take(self, event: Event) -> None:
        if isinstance(event, Joined):
            self._engines.add(event.engine)
            self._scheduler.join(event.engine)
        elif not isinstance(event, Answered):
            self._engines.remove(event.engine)
            self._scheduler.leave(event.engine, event.died)
        elif event.error:
            raise event.error
        else:
            contest = self._scheduler.contests[event.value[0].fit[0]]
            study, news = self.studies[contest.service], self._scheduler.finish(event.engine, event.value)
            study.keep(
                [(contest.trials[place], contest.folds[fold], scores) for (_, place, fold), scores in news]
            )
            for text in {text: None for report in event.value for text in report.warnings}:
                study.note(f"A fit warned: {' '.join(text.split()):.300}")

    def _advance_studies(self) -> None:
        finished = self._scheduler.take_finished()
        for contest in finished:
            for following in self.studies[contest.service].after(contest):
                self._scheduler.add(following)
        for study in {self.studies[contest.service]: None for contest in finished}:
            if study.is_over:
                study.ended = time.monotonic()
                study.close()
                if self._session:
                    self._session.retire(study.name)
                self._on_study_done(study)
