"""Drives searches on a back end from one thread. It is the only writer of their journals."""

import atexit
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from nbkit.backends.protocol import Answered, Engine, Event, Joined, Session
from nbkit.backends.sessions import check_cluster, open_session
from nbkit.errors import counted
from nbkit.tuning.execution.messages import Batch
from nbkit.tuning.execution.scheduler import Scheduler
from nbkit.tuning.execution.state import SearchState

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
        searches: Sequence[SearchState],
        cluster: Any,
        on_search_done: Callable[[SearchState], None] = lambda search: None,
    ) -> None:
        check_cluster(cluster)
        self.searches = {search.name: search for search in searches}
        self.finished: Future[None] = Future()
        self.finished.set_running_or_notify_cancel()
        self.stopping = threading.Event()
        self._on_search_done = on_search_done
        self._scheduler = Scheduler()
        self._engines: set[Engine] = set()
        self._session: Session | None = None
        self._started = time.monotonic()
        self._working_since: float | None = None
        self._ended: float | None = None
        self._begun: set[Any] = set()

        # Heavy searches go first, so that light ones fill the gaps at the end.
        for search in sorted(searches, key=lambda search: -search.guessed_seconds):
            for study in search.studies:
                self._scheduler.add(study)
        self._replay_journals()
        if not self._scheduler.is_over:
            unfinished = [search for search in searches if not search.is_over]
            workers = {search.name: search.plan.worker for search in unfinished}
            seconds = sum(search.guessed_seconds for search in unfinished)
            self._session = open_session(cluster, workers, seconds)
        atexit.register(self.stop)
        self._thread = threading.Thread(target=self._run, name="nbkit-search", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Stop, and wait until the engines are free."""
        self.stopping.set()
        self._thread.join(30)

    def progress(self) -> Progress:
        """How far the run has got. It is safe to call from any thread."""
        studies, now = list(self._scheduler.studies), self._ended or time.monotonic()
        size, done = sum(each.size for each in studies), sum(each.done for each in studies)
        fitted = done - sum(each.recalled for each in studies)
        since = self._working_since
        left = (now - since) * (size - done) / fitted if since and fitted > 0 else None
        finals = [search.final for search in self.searches.values()]
        statuses = Counter(outcome.status for final in finals for outcome in list(final.outcomes.values()))
        share = min(done / size, 1.0) if size else 1.0
        return Progress(share, now - self._started, left, len(self._engines), statuses)  # type: ignore[arg-type]

    def _replay_journals(self) -> None:
        """Settle what earlier runs have done, so that a finished search starts no engine."""
        for study in self._scheduler.studies:  # The list grows as inner studies end.
            study.open_recalled()
            self._advance_searches()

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
        for search in self.searches.values():
            search.close()
            if not search.is_over:
                search.ended = self._ended
            for note in self._session.notes if self._session else ():
                search.note(note)
        self._session = None

    def _work(self, session: Session) -> None:
        while not self._scheduler.is_over and not self.stopping.is_set():
            for event in session.poll(0.05):
                self._take(event)
            self._advance_searches()
            for engine, name, batch in self._scheduler.assign():
                assert isinstance(engine, Engine)
                self._send(session, engine, self.searches[name], batch)
            self._advance_searches()
            # The first fits pay for imports and caches, so they say little about the rest.
            if self._working_since and (worked := time.monotonic() - self._working_since) > 1:
                session.expect(self._scheduler.seconds_left(untimed=worked))
        # Pieces are short, so most end within a moment and need not be redone.
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._scheduler.is_busy and self.stopping.is_set() and time.monotonic() < deadline:
            for event in session.poll(0.05):
                self._take(event)
            self._advance_searches()

    def _send(self, session: Session, engine: Engine, search: SearchState, batch: Batch) -> None:
        self._working_since = self._working_since or time.monotonic()
        if search.name not in self._begun:
            self._begun.add(search.name)
            search.started = time.monotonic()
        settings = ", ".join(f"{name}={value!s:.20}" for name, value in batch.pieces[0].params.items())
        threads = max(min(engine.threads, search.plan.cells // _CELLS_PER_THREAD), 1)
        label = f"{search.name}: {counted(len(batch.pieces), 'fit')} {settings}"
        session.submit(engine, search.name, replace(batch, threads=threads), label.strip())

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
            search = self.searches[self._scheduler.studies[event.value[0].fit.study].service]
            search.keep(self._scheduler.finish(event.engine, event.value))
            for text in {text: None for result in event.value for text in result.warnings}:
                search.note(f"A fit warned: {' '.join(text.split()):.300}")

    def _advance_searches(self) -> None:
        finished = self._scheduler.take_finished()
        for study in finished:
            for following in self.searches[study.service].after(study):
                self._scheduler.add(following)
        for search in {self.searches[study.service]: None for study in finished}:
            if search.is_over:
                search.ended = time.monotonic()
                search.close()
                if self._session:
                    self._session.retire(search.name)
                self._on_search_done(search)
