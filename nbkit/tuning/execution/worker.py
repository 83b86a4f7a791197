"""Runs batches on an engine, and keeps each unfinished fit there so that the next piece goes on from it."""

import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any, Protocol

import sklearn

from nbkit.backends.pools import PoolLimit
from nbkit.backends.protocol import announce
from nbkit.errors import in_words
from nbkit.learners.base import StagedFit
from nbkit.process.interrupts import interrupt
from nbkit.process.waiting import wait_for
from nbkit.tuning.execution.messages import Batch, FitId, Piece, PieceResult

# Yields the tree count whenever the fit can be paused, with the scores if that count is a mark.
Steps = Generator[tuple[int, Sequence[float] | None], None, None]


def stages(
    fit: StagedFit, marks: Sequence[int], score: Callable[[], Sequence[float]], singly: bool = False
) -> Steps:
    """Advance a fit to each mark in turn, and score it there. Grown `singly`, it can pause after any round."""
    for mark in marks:
        while singly and fit.rounds + 1 < mark:
            fit.advance()
            yield fit.rounds, None
        fit.advance(mark - fit.rounds)
        yield mark, score()


class Fitter(Protocol):
    """Knows the data and the learner."""

    def steps(self, piece: Piece, threads: int) -> tuple[Steps, bool]:
        """Return a fit that has yet to begin, and whether it needs a thread of its own."""

    def close(self) -> None:
        """Drop whatever was cached."""


class _Fit:
    def __init__(self, steps: Steps, own_thread: bool, last: int) -> None:
        self.steps, self.last, self.position = steps, last, 0
        self.scores: dict[int, Sequence[float]] = {}
        # XGBoost 3.2 has one random stream per thread, so boosters that take turns must not share one.
        self._thread = ThreadPoolExecutor(1, "nbkit-fit") if own_thread else None
        self._thread_id = 0

    def advance(self, goal: int, deadline: float, config: dict[str, Any]) -> None:
        if not self._thread:
            self._advance(goal, deadline, config)
            return
        advancing = self._thread.submit(self._advance, goal, deadline, config)
        try:
            wait_for(advancing)
        except KeyboardInterrupt:
            if advancing.running():
                interrupt(self._thread_id)
            self._thread.shutdown()  # The future may never end, if the interrupt came just as it did.
            raise
        advancing.result()

    def _advance(self, goal: int, deadline: float, config: dict[str, Any]) -> None:
        self._thread_id = threading.get_ident()
        with sklearn.config_context(**config):
            for position, scores in self.steps:
                self.position = position
                if scores is not None:
                    self.scores[self.position] = scores
                # A fit without its own thread has already grown all its trees, so it goes on to its goal.
                if self.position >= goal or (self._thread and time.monotonic() > deadline):
                    return

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown(wait=False)


class _Held(threading.local):
    """The fits of one engine. Engines that are threads share a worker, and may each hold the same fit."""

    def __init__(self) -> None:
        self.fits: dict[FitId, _Fit] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Held, ()


class Worker:
    """The service that a search sends to each engine.

    With `raises`, a fit's error ends the search. `pool_limit` caps the threads of BLAS and OpenMP: with more
    than one, sums come out in another order, and scores would depend on where they were computed.
    """

    def __init__(self, fitter: Fitter, raises: bool = False, pool_limit: int | None = 1) -> None:
        self.fitter, self._raises = fitter, raises
        self._config = sklearn.get_config()  # It is kept per thread, so it has to be carried along.
        self._held = _Held()
        self._pools = PoolLimit(pool_limit) if pool_limit else None

    def __call__(self, batch: Batch) -> list[PieceResult]:
        for fit in batch.release:
            self._drop(fit)
        deadline, results = time.monotonic() + batch.seconds, []
        with self._pools.applied() if self._pools else nullcontext():
            for piece in batch.pieces:
                announce(piece.fit)
                results.append(self._run(piece, deadline, batch.threads))
                if time.monotonic() > deadline:
                    break
        return results

    def close(self) -> None:
        for fit in list(self._held.fits):
            self._drop(fit)
        self.fitter.close()

    def _run(self, piece: Piece, deadline: float, threads: int) -> PieceResult:
        started, fit, error = time.perf_counter(), self._held.fits.get(piece.fit), None
        before = fit.position if fit else 0
        with _caught_warnings() as caught:
            try:
                fit = fit or _Fit(*self.fitter.steps(piece, threads), piece.marks[-1])
                self._held.fits[piece.fit] = fit
                fit.advance(piece.goal, deadline, self._config)
            except KeyboardInterrupt:
                self._drop(piece.fit)  # Its steps have ended, so it would have to start again.
                raise
            except (Exception, SystemExit) as problem:
                if self._raises:
                    raise
                error = " ".join(in_words(problem).split())[:1000]
        scores, position = (fit.scores, fit.position) if fit else ({}, 0)
        is_over = fit is None or error is not None or position >= fit.last
        if fit:
            fit.scores = {}
        if is_over:
            self._drop(piece.fit)
        said = tuple({f"{each.category.__name__}: {each.message}": None for each in caught})
        seconds = time.perf_counter() - started
        held_at = None if is_over else position
        return PieceResult(piece.fit, scores, held_at, seconds, position - before, error, said)

    def _drop(self, name: FitId) -> None:
        if fit := self._held.fits.pop(name, None):
            fit.close()


@contextmanager
def _caught_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """On an engine nobody would see a warning, so it goes home. In the user's process it shows as usual."""
    if threading.current_thread() is not threading.main_thread():
        yield []
        return
    with warnings.catch_warnings(record=True) as caught:
        yield caught
