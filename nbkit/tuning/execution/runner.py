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

from nbkit.backends.protocol import Answered, Engine, Event, Joined, Session, Underway
from nbkit.backends.sessions import Needs, check_cluster, open_session
from nbkit.errors import counted
from nbkit.tuning.execution.messages import Batch, FitId, Piece
from nbkit.tuning.execution.scheduler import Scheduler
from nbkit.tuning.execution.state import Capacity, SearchState
from nbkit.tuning.execution.timing import SlowFit, Timekeeper, seconds_left

# Below this, a second thread costs a fit more than it saves.
_CELLS_PER_THREAD = 100_000
_GRACE_SECONDS = 0.7
# A fold's raw rows, their prepared form and the learner's own copy, for each cell of the table.
_WORKING_BYTES_PER_CELL = 24
_WATCH_SECONDS = 0.02
_MOST_ENGINE_NOTES = 5
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Progress:
    """A moment of a run. `seconds_left` is ``None`` until there is something to go by.

    `slow` has the fits that hold an engine up, and `notes` what has happened to engines. `waiting` says
    why there is no engine yet, such as ``"Slurm job 7 is queued (Priority)"``.
    """

    share: float
    seconds: float
    seconds_left: float | None
    engines: int
    statuses: Counter[str]
    slow: tuple[SlowFit, ...] = ()
    notes: tuple[str, ...] = ()
    waiting: str | None = None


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
        has_timeout = any(search.plan.timeout is not None for search in searches)
        self._scheduler, self._timekeeper = Scheduler(singly=has_timeout), Timekeeper()
        self._slow: tuple[SlowFit, ...] = ()
        self._notes: tuple[str, ...] = ()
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
            bytes_each = _WORKING_BYTES_PER_CELL * max((each.plan.cells for each in unfinished), default=0)
            needs = Needs(bytes_each, all(search.plan.frees_gil for search in unfinished), has_timeout)
            self._session = open_session(cluster, workers, seconds, needs)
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
        work = [search.done_and_left() for search in self.searches.values()]
        done, to_do = sum(each for each, _ in work), sum(each for _, each in work)
        # A resumed fit grows its first rounds again, which takes time but adds nothing to `done`.
        fitted = max(done - sum(each.recalled for each in studies), self._scheduler.trees_fitted)
        since = self._working_since
        left = seconds_left(now - since, fitted, to_do) if since else None
        finals = [search.final for search in self.searches.values()]
        statuses = Counter(outcome.status for final in finals for outcome in list(final.outcomes.values()))
        share = done / (done + to_do) if to_do > _ROUNDING else 1.0
        for search in self.searches.values():
            # A search that was stopped stays at the share of its budget that it had spent.
            if (budget := search.budget) and not (self._ended and search.is_over):
                spent = budget.spent_at(now)
                share, left = min(spent / budget.seconds, 0.99), max(budget.seconds - spent, 0.0)
        engines, waiting = len(self._engines), session.waiting if (session := self._session) else None
        return Progress(share, now - self._started, left, engines, statuses, self._slow, self._notes, waiting)  # type: ignore[arg-type]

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
        self._ended, self._slow = time.monotonic(), ()
        if self._session:
            self._read_notes(self._session)
        for search in self.searches.values():
            search.close()
            if not search.is_over:
                search.ended = self._ended
            search.notes += self._notes  # However many fits have warned, these must show.
        self._session = None

    def _work(self, session: Session) -> None:
        watched = 0.0
        while not self._scheduler.is_over and not self.stopping.is_set():
            for event in session.poll(0.05):
                self._take(event)
            for search in self.searches.values() if self._engines else ():
                search.watch(
                    Capacity(len(self._engines), self._threads(next(iter(self._engines)), search, True))
                )
            self._advance_searches()
            for engine, name, batch in self._scheduler.assign():
                assert isinstance(engine, Engine)
                self._send(session, engine, self.searches[name], batch)
            if time.monotonic() - watched > _WATCH_SECONDS:
                watched = time.monotonic()
                self._watch(session)
            self._advance_searches()
        # Pieces are short, so most end within a moment and need not be redone.
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._scheduler.is_busy and self.stopping.is_set() and time.monotonic() < deadline:
            for event in session.poll(0.05):
                self._take(event)
            self._advance_searches()

    def _watch(self, session: Session) -> None:
        """End the fits that are out of time, free the work behind slow ones, and size up what is left."""
        slow, stuck_seconds = [], 0.0
        for engine in list(self._timekeeper.batches):
            underway = session.underway(engine) or Underway(0.0)
            if (piece := self._timekeeper.piece_of(engine, underway)) is None:
                continue
            seconds = self._timekeeper.seconds_of(engine, piece, underway)
            timeout = self._search_of(piece.fit).plan.timeout
            if timeout is not None and underway.seconds and seconds > timeout:
                session.abandon(engine)
                self._part_with(engine, died=False)
                self._time_out(piece.fit)
                continue
            if is_stuck := self._timekeeper.is_stuck(underway):
                self._scheduler.stall(engine, piece.fit)
                stuck_seconds += underway.seconds
            if is_stuck or self._timekeeper.is_long(seconds):
                table = f"{self._search_of(piece.fit).name}: " * (len(self.searches) > 1)
                name = f"{table}{_settings(piece) or 'the fit'} on fold {piece.fit.fold + 1}"
                slow.append(SlowFit(name, seconds))
        self._slow = tuple(slow)
        self._read_notes(session)
        # The first fits pay for imports and caches, so they say little about the rest.
        if self._working_since and (worked := time.monotonic() - self._working_since) > 1:
            held_up = stuck_seconds * (self._scheduler.trials_left - 1)
            budgets = [
                each.budget.seconds - each.budget.spent for each in self.searches.values() if each.budget
            ]
            session.expect(max([self._scheduler.seconds_left(untimed=worked) + held_up, *budgets]))

    def _read_notes(self, session: Session) -> None:
        notes = session.notes
        if (more := len(notes) - _MOST_ENGINE_NOTES) > 1:
            notes = [*notes[:_MOST_ENGINE_NOTES], f"Engines had {more:,} more such faults."]
        self._notes = tuple(notes)

    def _search_of(self, fit: FitId) -> SearchState:
        return self.searches[self._scheduler.studies[fit.study].service]

    def _time_out(self, fit: FitId) -> None:
        timeout = self._search_of(fit).plan.timeout
        self._scheduler.fail(fit, f"A fit took longer than timeout={timeout:g} s.")

    def _part_with(self, engine: Engine, died: bool) -> None:
        self._engines.remove(engine)
        self._timekeeper.left(engine)
        self._scheduler.leave(engine, died)

    def _send(self, session: Session, engine: Engine, search: SearchState, batch: Batch) -> None:
        self._working_since = self._working_since or time.monotonic()
        if search.name not in self._begun:
            self._begun.add(search.name)
            search.started = time.monotonic()
        threads = self._threads(engine, search, self._scheduler.is_at_last_fit)
        label = f"{search.name}: {counted(len(batch.pieces), 'fit')} {_settings(batch.pieces[0])}"
        self._timekeeper.sent(engine, batch)
        session.submit(engine, search.name, replace(batch, threads=threads), label.strip())

    def _threads(self, engine: Engine, search: SearchState, is_last: bool) -> int:
        """Engines that are threads share this process's cores, so the last fit of all may have them all."""
        cores = engine.threads * (len(self._engines) if is_last and engine.is_thread else 1)
        return max(min(cores, search.plan.cells // _CELLS_PER_THREAD), 1)

    def _take(self, event: Event) -> None:
        if isinstance(event, Joined):
            self._engines.add(event.engine)
            self._scheduler.join(event.engine, event.engine.is_thread)
        elif not isinstance(event, Answered):
            self._part_with(event.engine, event.died)
        elif event.error:
            raise event.error
        else:
            search = self._search_of(event.value[0].fit)
            results, late = self._timekeeper.answered(event.engine, event.value, search.plan.timeout)
            search.keep(self._scheduler.finish(event.engine, results))
            for fit in late:
                self._time_out(fit)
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


def _settings(piece: Piece) -> str:
    return ", ".join(f"{name}={value!s:.20}" for name, value in piece.params.items())
