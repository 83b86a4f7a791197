"""Decides which engine fits what next. It is pure: no clock, no engines, no files."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from nbkit.tuning.curves import STRIDE
from nbkit.tuning.execution.messages import Assignment, Batch, FitId, Piece, PieceResult, TrialId
from nbkit.tuning.execution.retries import Retries
from nbkit.tuning.execution.studies.study import Study
from nbkit.tuning.trial import FoldScores


class _Grain(NamedTuple):
    """The least seconds that repay a message: for a piece, and for a batch."""

    piece: float
    batch: float


# A message to a process costs a few milliseconds, and one to a thread next to nothing.
_PROCESS_GRAIN, _THREAD_GRAIN = _Grain(0.05, 0.15), _Grain(0.002, 0.01)
# A worker answers after this long at the latest, which bounds what a stop or a crash can cost.
_SLICE_SECONDS = 0.5
_MOST_PIECES = 400
# However quick a fit is, it must not run far past a verdict.
_MOST_MARKS_AT_ONCE = 3
_MOST_FITS_HELD = 32
# A fit that queues on one engine holds up its trial's folds on the others.
_MOST_TRIALS_UNDER_WAY = 2
_CRASHED = "Its engine died each time it ran: it crashes, or needs more memory than there is."
# Whether an engine may begin a fit of a trial.
_Permit = Callable[[Hashable, TrialId], bool]


@dataclass
class _EngineState:
    grain: _Grain
    held: dict[FitId, int] = field(default_factory=dict)
    pieces: list[Piece] = field(default_factory=list)
    planned_seconds: float = 0.0
    retrying: TrialId | None = None
    taken_away: list[FitId] = field(default_factory=list)
    is_stalled: bool = False


class _Move(NamedTuple):
    """Restarting a `fit` elsewhere: how many rounds later it would end, and how many it would lose."""

    delay: int
    lost: int
    fit: FitId


class Scheduler:
    """Hands out pieces of its studies, the earliest trials first. A fit stays on the engine that began it.

    With `singly`, a batch has one piece, so that the time that an engine takes is one fit's.
    """

    def __init__(self, singly: bool = False) -> None:
        self._most_pieces = 1 if singly else _MOST_PIECES
        self.studies: list[Study] = []
        self._running: dict[int, Study] = {}
        self._engines: dict[Hashable, _EngineState] = {}
        self._owners: dict[FitId, Hashable] = {}
        self._engines_at: defaultdict[TrialId, set[Hashable]] = defaultdict(set)
        self._retries = Retries()
        self._isolated: list[Piece] | None = None
        self._seconds: defaultdict[Hashable, float] = defaultdict(float)
        self._trees: Counter[Hashable] = Counter()

    def add(self, study: Study) -> None:
        """Queue a study behind the others."""
        self._running[len(self.studies)] = study
        self.studies.append(study)

    def take_finished(self) -> list[Study]:
        """Return the studies that have ended since the last call."""
        return [self._running.pop(number) for number, each in list(self._running.items()) if each.is_over]

    @property
    def is_over(self) -> bool:
        """Whether every study has ended and been taken."""
        return not self._running

    @property
    def is_busy(self) -> bool:
        """Whether some engine has yet to answer."""
        return any(state.pieces for state in self._engines.values())

    @property
    def trials_left(self) -> int:
        """How many trials are known that still need work."""
        return sum(len(each.trials) - each.opened + len(each.waiting) for each in self._running.values())

    @property
    def is_at_last_fit(self) -> bool:
        """Whether all the work that is known is one trial on one fold."""
        return self.trials_left == 1 and all(len(each.folds) == 1 for each in self._running.values())

    def join(self, engine: Hashable, is_thread: bool = False) -> None:
        """Let an engine have work."""
        self._engines[engine] = _EngineState(_THREAD_GRAIN if is_thread else _PROCESS_GRAIN)

    def leave(self, engine: Hashable, died: bool) -> None:
        """Take back an engine's fits. A trial whose engine dies while nothing else runs has failed."""
        state = self._engines.pop(engine)
        self._vacate(engine, state)
        for fit in {*state.held, *(piece.fit for piece in state.pieces)}:
            del self._owners[fit]
        if died and state.pieces is self._isolated:
            self.fail(state.pieces[0].fit, _CRASHED)
        elif died:
            self._retries.engine_died(state.pieces, was_retry=state.retrying is not None)

    def fail(self, fit: FitId, reason: str) -> None:
        """End the trial of a fit."""
        if fit.trial in self._retries:
            self._retries.drop(fit.trial)
        self.studies[fit.study].fail(fit.place, reason)

    def stall(self, engine: Hashable, fit: FitId) -> None:
        """Note that an engine is stuck at `fit`. Its other fits are left to the other engines."""
        state = self._engines[engine]
        state.is_stalled = True
        others = sorted({*state.held, *(piece.fit for piece in state.pieces)} - {fit})
        if others and not all(each.is_stalled for each in self._engines.values()):
            for other in others:
                state.held.pop(other, None)
                del self._owners[other]
            state.taken_away += others
            if len(state.pieces) > 1:
                self._vacate(engine, state)
                state.pieces = [piece for piece in state.pieces if piece.fit == fit]
                self._engines_at[fit.trial].add(engine)

    def finish(self, engine: Hashable, results: list[PieceResult]) -> list[FoldScores]:
        """Take in an engine's answer, pass it on to its study, and return the scores that are news."""
        state, study = self._engines[engine], self.studies[results[0].fit.study]
        own = {piece.fit for piece in state.pieces}
        for result in results:
            self._seconds[study.service] += result.seconds
            self._trees[study.service] += result.trees
            state.held.pop(result.fit, None)
            if result.position is not None and result.fit in own:
                state.held[result.fit] = result.position
            self._retries.fit_returned(result)
        for piece in state.pieces:
            if piece.fit not in state.held:
                del self._owners[piece.fit]
        self._vacate(engine, state)
        state.pieces, state.planned_seconds, state.retrying, state.is_stalled = [], 0.0, None, False
        return study.receive(results)

    def assign(self) -> list[Assignment]:
        """Fill the idle engines, and return a batch for each that has work."""
        idle = {engine: state for engine, state in self._engines.items() if not state.pieces}
        if self._isolating(idle):
            idle = {engine: state for engine, state in idle.items() if state.pieces}
        else:
            offers = {engine: self._offers(engine) for engine in idle}
            # Giving out one piece at a time spreads a trial's folds over the engines when there are many.
            while offers:
                for engine in list(offers):
                    if not self._take_one(engine, offers[engine]):
                        del offers[engine]
            self._rebalance([engine for engine, state in idle.items() if not state.pieces])
        return [self._dispatch(engine, state) for engine, state in idle.items() if state.pieces]

    @property
    def trees_fitted(self) -> float:
        """The trees that engines have grown, those that they grew again included."""
        return sum(list(self._trees.values()))

    def seconds_left(self, untimed: float = 0.0) -> float:
        """The work left if nothing more is stopped, as seconds on one engine.

        Until a piece of a study has been timed, each of its fits counts for `untimed` seconds.
        """
        return sum(
            each.left * pace if (pace := self._pace(each)) else len(each.trials) * len(each.folds) * untimed
            for each in self._running.values()
        )

    def _vacate(self, engine: Hashable, state: _EngineState) -> None:
        for trial in {piece.fit.trial for piece in state.pieces}:
            self._engines_at[trial].discard(engine)
            if not self._engines_at[trial]:
                del self._engines_at[trial]

    def _pace(self, study: Study) -> float | None:
        trees = self._trees[study.service]
        return self._seconds[study.service] / trees if trees else None

    def _offers(self, engine: Hashable) -> Iterator[tuple[FitId, int]]:
        """Fits that the engine could advance, each with its goal, the most useful first.

        First comes what the next verdicts need. Rounds past a verdict may be wasted, so they are offered only
        to an engine that would otherwise be idle.
        """
        state = self._engines[engine]
        boosters = [
            fit for fit in state.held if self._end_of(fit) and self.studies[fit.study].criteria.by_rounds
        ]
        leads = {fit: state.held[fit] - self._front_of(fit) for fit in boosters}
        own, by_lead = sorted({fit.trial for fit in leads}), sorted(leads, key=leads.__getitem__)
        for number, place in own:
            trial = self.studies[number].waiting.get(place)  # Another engine's turn may have paused it.
            due = _fits(number, place, trial.due if trial else {})
            yield from (
                each for each in due if each[0] in state.held or self._has_room(engine, (number, place))
            )
        # If the trial's folds on other engines will soon catch up, stay on it and begin no other.
        if not state.pieces:
            yield from (
                (fit, state.held[fit] + 1) for fit in by_lead if leads[fit] < self._stride(state, fit)
            )
        if not state.pieces and len(own) < _MOST_TRIALS_UNDER_WAY:
            yield from self._due_work(engine, self._has_room)
            if not state.pieces:
                yield from self._due_work(engine, self._blocks_no_other)
        if not state.pieces:
            yield from ((fit, state.held[fit] + 1) for fit in by_lead)
        yield from self._work_ahead(engine, self._has_room)
        yield from self._work_ahead(engine, self._blocks_no_other)

    def _work_ahead(self, engine: Hashable, may_take: _Permit) -> Iterator[tuple[FitId, int]]:
        for number, study in list(self._running.items()):
            for place in () if self._engines[engine].pieces else study.queue():
                if self._engines[engine].pieces:
                    return
                if may_take(engine, (number, place)):
                    yield from _fits(number, place, study.waiting[place].ahead)

    def _due_work(self, engine: Hashable, may_take: _Permit) -> Iterator[tuple[FitId, int]]:
        """What verdicts wait for, then new trials, up to the first trial that will stay on the engine."""
        state = self._engines[engine]
        for number, study in list(self._running.items()):
            for place in chain(study.queue(), iter(study.open_next, None)):
                if not may_take(engine, (number, place)):
                    continue
                yield from _fits(number, place, study.waiting[place].due)
                if state.pieces and state.pieces[-1].goal < state.pieces[-1].marks[-1]:
                    return
            if state.pieces:
                return

    def _has_room(self, engine: Hashable, trial: TrialId) -> bool:
        """While there is other work, a trial gets half of the engines at most, because it may hang them."""
        at_it = self._engines_at.get(trial, ())
        return engine in at_it or len(at_it) < max(len(self._engines) // 2, 1)

    def _blocks_no_other(self, engine: Hashable, trial: TrialId) -> bool:
        """Whether no other trial waits behind this one on its engines, to be taken over should it hang."""
        states = [self._engines[each] for each in self._engines_at.get(trial, ()) if each != engine]
        fits = (fit for each in states for fit in (*each.held, *(piece.fit for piece in each.pieces)))
        return not any(fit.trial != trial and self._end_of(fit) for fit in fits)

    def _front_of(self, fit: FitId) -> int:
        """How far the next verdict needs a trial's slowest fold."""
        return max(self.studies[fit.study].waiting[fit.place].due.values(), default=0)

    def _stride(self, state: _EngineState, fit: FitId) -> int:
        """The fewest rounds that repay a message, if an engine sends its share of the folds together."""
        study = self.studies[fit.study]
        seconds = (self._pace(study) or math.inf) * math.ceil(len(study.folds) / len(self._engines))
        return STRIDE * min(max(math.ceil(state.grain.piece / (seconds * STRIDE)), 1), _MOST_MARKS_AT_ONCE)

    def _take_one(self, engine: Hashable, offers: Iterator[tuple[FitId, int]]) -> bool:
        """Add a piece to the engine's batch, and say whether there is room for another."""
        state = self._engines[engine]
        for fit, goal in offers:
            study, is_retry = self.studies[fit.study], fit.trial in self._retries
            is_taken = fit in self._owners and (fit not in state.held or self._is_planned(state, fit))
            if is_taken or (state.pieces and (is_retry or fit.study != state.pieces[0].fit.study)):
                continue
            if is_retry and any(other.retrying == fit.trial for other in self._engines.values()):
                continue
            if state.pieces and fit not in state.held and self._is_near_the_end(state):
                return False
            pace, start = self._pace(study), state.held.get(fit, 0)
            if study.criteria.by_rounds:
                goal = min(max(goal, start - start % STRIDE + self._stride(state, fit)), self._end_of(fit))
            self._plan(engine, fit, goal)
            state.planned_seconds += (pace or 0) * (goal - start)
            has_room = state.planned_seconds < state.grain.batch and len(state.pieces) < self._most_pieces
            return has_room and pace is not None and not is_retry
        return False

    def _rebalance(self, idle: list[Hashable]) -> None:
        """Give idle engines the fits that queue behind others, where starting afresh would finish sooner."""
        moves = []
        for state in self._engines.values() if idle else ():
            left = {fit: end - at for fit, at in state.held.items() if (end := self._end_of(fit))}
            # A fit waits only for its own trial and earlier ones.
            queue = {fit: sum(left[each] for each in left if each.trial <= fit.trial) for fit in left}
            movable = [
                fit for fit in left if not self._is_planned(state, fit) and fit.trial not in self._retries
            ]
            own = [_Move(self._end_of(fit) - queue[fit], state.held[fit], fit) for fit in movable]
            moves += sorted(own)[:1]
        for engine, (delay, _, fit) in zip(idle, sorted(moves), strict=False):
            if delay < 0:
                owner = self._engines[self._owners[fit]]
                del owner.held[fit]
                owner.taken_away.append(fit)
                self._plan(engine, fit, self._end_of(fit))

    def _end_of(self, fit: FitId) -> int:
        """How far a fit may still have to go; 0 if nothing waits for it."""
        trial = self.studies[fit.study].waiting.get(fit.place)
        return trial.ahead.get(fit.fold, 0) if trial else 0

    @staticmethod
    def _is_planned(state: _EngineState, fit: FitId) -> bool:
        return any(piece.fit == fit for piece in state.pieces)

    def _is_near_the_end(self, state: _EngineState) -> bool:
        """Whether one engine that took several long fits would leave the others with nothing to do."""
        engines = len(self._engines)
        return engines > 1 and self.trials_left < 2 * engines and self.seconds_left() > state.grain.batch

    def _plan(self, engine: Hashable, fit: FitId, goal: int) -> None:
        study = self.studies[fit.study]
        trial, by_rounds = study.trials[fit.place], study.criteria.by_rounds
        # A fit that no verdict will extend ends at its goal, which frees its memory at once.
        marks = tuple(mark for mark in trial.marks(by_rounds) if by_rounds or mark <= goal)
        piece = Piece(fit, study.folds[fit.fold], trial.params, trial.count_name, marks, goal)
        self._owners[fit] = engine
        self._engines_at[fit.trial].add(engine)
        self._engines[engine].pieces.append(piece)
        if fit.trial in self._retries:
            self._engines[engine].retrying = fit.trial

    def _dispatch(self, engine: Hashable, state: _EngineState) -> Assignment:
        service = self.studies[state.pieces[0].fit.study].service
        planned = {piece.fit for piece in state.pieces}
        release = [fit for fit in state.taken_away if self.studies[fit.study].service == service]
        state.taken_away = [fit for fit in state.taken_away if fit not in release]
        for fit in [fit for fit in state.held if fit not in planned]:
            study = self.studies[fit.study]
            is_surplus = fit.place not in study.waiting and len(state.held) > _MOST_FITS_HELD
            if study.service == service and (study.is_done_with(fit.place, fit.fold) or is_surplus):
                del state.held[fit], self._owners[fit]
                release.append(fit)
        return Assignment(engine, service, Batch(state.pieces, release, _SLICE_SECONDS))

    def _isolating(self, idle: dict[Hashable, _EngineState]) -> bool:
        """Give a trial that has lost two engines its last try, once all other engines are at rest."""
        for trial, goals in self._retries.last_tries():
            if fits := [fit for fold in goals if self._end_of(fit := FitId(*trial, fold))]:
                if idle and len(idle) == sum(not each.is_stalled for each in self._engines.values()):
                    engine = self._owners.get(fits[0], next(iter(idle)))
                    if engine not in idle:
                        return False
                    self._plan(engine, fits[0], min(goals[fits[0].fold], self._end_of(fits[0])))
                    self._isolated = self._engines[engine].pieces
                return True
        return False


def _fits(number: int, place: int, goals: dict[int, int]) -> Iterator[tuple[FitId, int]]:
    for fold, goal in goals.items():
        yield FitId(number, place, fold), goal
