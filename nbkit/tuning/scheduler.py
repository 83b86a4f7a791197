"""Decides which engine fits what next. It is pure: no clock, no engines, no files."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from nbkit.tuning.contest import Contest
from nbkit.tuning.curves import STRIDE
from nbkit.tuning.messages import Batch, FitId, Piece, Report
from nbkit.tuning.suspects import Suspects, TrialId
from nbkit.tuning.trial import Scores

# A message costs a few milliseconds, so small pieces travel together, and are not cut finer than needed.
_LEAST_SECONDS, _BATCH_SECONDS = 0.05, 0.15
# A worker answers after this long at the latest, which bounds what a stop or a crash can cost.
_SLICE_SECONDS = 0.5
_MOST_PIECES = 400
# However quick a fit is, it must not run far past a verdict.
_MOST_MARKS_AT_ONCE = 3
_MOST_FITS_HELD = 32
# A fit that queues on one engine holds up its trial's folds on the others.
_MOST_TRIALS_UNDER_WAY = 2


@dataclass
class _EngineState:
    held: dict[FitId, int] = field(default_factory=dict)
    pieces: list[Piece] = field(default_factory=list)
    planned_seconds: float = 0.0
    retrying: TrialId | None = None
    taken_away: list[FitId] = field(default_factory=list)


class Scheduler:
    """Hands out pieces of its contests, the earliest trials first. A fit stays on the engine that began it."""

    def __init__(self) -> None:
        self.contests: list[Contest] = []
        self._running: dict[int, Contest] = {}
        self._engines: dict[Hashable, _EngineState] = {}
        self._owners: dict[FitId, Hashable] = {}
        self._suspects = Suspects()
        self._isolated: list[Piece] | None = None
        self._seconds: defaultdict[Hashable, float] = defaultdict(float)
        self._trees: Counter[Hashable] = Counter()

    def add(self, contest: Contest) -> None:
        """Queue a contest behind the others."""
        self._running[len(self.contests)] = contest
        self.contests.append(contest)

    def take_finished(self) -> list[Contest]:
        """Return the contests that have ended since the last call."""
        return [self._running.pop(number) for number, each in list(self._running.items()) if each.is_over]

    @property
    def is_over(self) -> bool:
        """Whether every contest has ended and been taken."""
        return not self._running

    @property
    def is_busy(self) -> bool:
        """Whether some engine has yet to answer."""
        return any(state.pieces for state in self._engines.values())

    def join(self, engine: Hashable) -> None:
        """Let an engine have work."""
        self._engines[engine] = _EngineState()

    def leave(self, engine: Hashable, died: bool) -> None:
        """Take back an engine's fits. A trial whose engine dies while nothing else runs has failed."""
        state = self._engines.pop(engine)
        for fit in {*state.held, *(piece.fit for piece in state.pieces)}:
            del self._owners[fit]
        if died and state.pieces is self._isolated:
            self._condemn(state.pieces[0].fit[:2])
        elif died:
            self._suspects.blame(state.pieces, was_retry=state.retrying is not None)

    def finish(self, engine: Hashable, reports: list[Report]) -> list[tuple[FitId, Scores]]:
        """Take in an engine's answer, and return the scores that are news."""
        state, news = self._engines[engine], []
        for report in reports:
            number, place, fold = report.fit
            contest = self.contests[number]
            self._seconds[contest.service] += report.seconds
            self._trees[contest.service] += report.trees
            state.held.pop(report.fit, None)
            if report.position is not None:
                state.held[report.fit] = report.position
            if record := contest.record(place):
                news.append((report.fit, record.add(fold, report.scores)))
                if report.error:
                    record.errors[fold] = report.error
            self._suspects.acquit(report)
        for piece in state.pieces:
            if piece.fit not in state.held:
                del self._owners[piece.fit]
        state.pieces, state.planned_seconds, state.retrying = [], 0.0, None
        for number, place in sorted({report.fit[:2] for report in reports}):
            self.contests[number].review(place)
        return [(fit, scores) for fit, scores in news if scores]

    def assign(self) -> list[tuple[Hashable, Hashable, Batch]]:
        """Fill the idle engines, and return ``(engine, service, batch)`` for each that has work."""
        idle = {engine: state for engine, state in self._engines.items() if not state.pieces}
        if self._isolating(idle):
            idle = {engine: state for engine, state in idle.items() if state.pieces}
        else:
            offers = {engine: self._offers(engine) for engine in idle}
            # Dealing one piece at a time spreads a trial's folds over the engines when there are many.
            while offers:
                for engine in list(offers):
                    if not self._take_one(engine, offers[engine]):
                        del offers[engine]
            self._rebalance([engine for engine, state in idle.items() if not state.pieces])
        return [self._dispatch(engine, state) for engine, state in idle.items() if state.pieces]

    def seconds_left(self, untimed: float = 0.0) -> float:
        """The work left if nothing more is stopped, as seconds on one engine.

        Until a piece of a contest has been timed, each of its fits counts for `untimed` seconds.
        """
        return sum(
            (each.size - each.done) * pace
            if (pace := self._pace(each))
            else len(each.trials) * len(each.folds) * untimed
            for each in self._running.values()
        )

    def _pace(self, contest: Contest) -> float | None:
        trees = self._trees[contest.service]
        return self._seconds[contest.service] / trees if trees else None

    def _offers(self, engine: Hashable) -> Iterator[tuple[FitId, int]]:
        """Work in the order of its worth. Rounds that run past a verdict are wasted, and so is a wait."""
        state = self._engines[engine]
        boosters = [fit for fit in state.held if self._end_of(fit) and self.contests[fit[0]].terms.by_rounds]
        leads = {fit: state.held[fit] - self._front_of(fit) for fit in boosters}
        own, by_lead = sorted({fit[:2] for fit in leads}), sorted(leads, key=leads.__getitem__)
        for number, place in own:
            yield from _fits(number, place, self.contests[number].waiting[place].due)
        # Folds on other engines that are only a little behind are no reason to take on another trial.
        if not state.pieces:
            yield from ((fit, state.held[fit] + 1) for fit in by_lead if leads[fit] < self._stride(fit))
        if not state.pieces and len(own) < _MOST_TRIALS_UNDER_WAY:
            yield from self._due_work(state)
        if not state.pieces:
            yield from ((fit, state.held[fit] + 1) for fit in by_lead)
        for number, contest in list(self._running.items()):
            for place in sorted(contest.waiting):
                if state.pieces:
                    return
                yield from _fits(number, place, contest.waiting[place].ahead)

    def _due_work(self, state: _EngineState) -> Iterator[tuple[FitId, int]]:
        """What verdicts wait for, then new trials, up to the first trial that will stay on the engine."""
        for number, contest in list(self._running.items()):
            for place in chain(sorted(contest.waiting), iter(contest.open_next, None)):
                yield from _fits(number, place, contest.waiting[place].due)
                if state.pieces and state.pieces[-1].goal < state.pieces[-1].marks[-1]:
                    return
            if state.pieces:
                return

    def _front_of(self, fit: FitId) -> int:
        """How far the next verdict needs a trial's slowest fold."""
        return max(self.contests[fit[0]].waiting[fit[1]].due.values(), default=0)

    def _stride(self, fit: FitId) -> int:
        """The fewest rounds that repay a message, if an engine sends its share of the folds together."""
        contest = self.contests[fit[0]]
        seconds = (self._pace(contest) or math.inf) * math.ceil(len(contest.folds) / len(self._engines))
        return STRIDE * min(max(math.ceil(_LEAST_SECONDS / (seconds * STRIDE)), 1), _MOST_MARKS_AT_ONCE)

    def _take_one(self, engine: Hashable, offers: Iterator[tuple[FitId, int]]) -> bool:
        """Add a piece to the engine's batch, and say whether there is room for another."""
        state = self._engines[engine]
        for fit, goal in offers:
            contest, is_suspect = self.contests[fit[0]], fit[:2] in self._suspects
            is_taken = fit in self._owners and (fit not in state.held or self._is_planned(state, fit))
            if is_taken or (state.pieces and (is_suspect or fit[0] != state.pieces[0].fit[0])):
                continue
            if is_suspect and any(other.retrying == fit[:2] for other in self._engines.values()):
                continue
            if state.pieces and fit not in state.held and self._is_near_the_end():
                return False
            pace, start = self._pace(contest), state.held.get(fit, 0)
            if contest.terms.by_rounds:
                goal = min(max(goal, start - start % STRIDE + self._stride(fit)), self._end_of(fit))
            self._plan(engine, fit, goal)
            state.planned_seconds += (pace or 0) * (goal - start)
            has_room = state.planned_seconds < _BATCH_SECONDS and len(state.pieces) < _MOST_PIECES
            return has_room and pace is not None and not is_suspect
        return False

    def _rebalance(self, idle: list[Hashable]) -> None:
        """Give idle engines the fits that queue behind others, where starting afresh would finish sooner."""
        queued = []
        for state in self._engines.values() if idle else ():
            left = {fit: end - at for fit, at in state.held.items() if (end := self._end_of(fit))}
            # A fit waits only for its own trial and earlier ones.
            delays = [
                (
                    self._end_of(fit) - sum(left[each] for each in left if each[:2] <= fit[:2]),
                    state.held[fit],
                    fit,
                )
                for fit in left
                if not self._is_planned(state, fit) and fit[:2] not in self._suspects
            ]
            queued += sorted(delays)[:1]
        for engine, (delay, _, fit) in zip(idle, sorted(queued), strict=False):
            if delay < 0:
                owner = self._engines[self._owners[fit]]
                del owner.held[fit]
                owner.taken_away.append(fit)
                self._plan(engine, fit, self._end_of(fit))

    def _end_of(self, fit: FitId) -> int:
        """How far a fit may still have to go; 0 if nothing waits for it."""
        standing = self.contests[fit[0]].waiting.get(fit[1])
        return standing.ahead.get(fit[2], 0) if standing else 0

    @staticmethod
    def _is_planned(state: _EngineState, fit: FitId) -> bool:
        return any(piece.fit == fit for piece in state.pieces)

    def _is_near_the_end(self) -> bool:
        """Whether one engine that took several long fits would leave the others with nothing to do."""
        left = sum(len(each.trials) - each.opened + len(each.waiting) for each in self._running.values())
        return (
            len(self._engines) > 1 and left < 2 * len(self._engines) and self.seconds_left() > _BATCH_SECONDS
        )

    def _plan(self, engine: Hashable, fit: FitId, goal: int) -> None:
        contest = self.contests[fit[0]]
        trial, by_rounds = contest.trials[fit[1]], contest.terms.by_rounds
        # A fit that no verdict will extend ends at its goal, which frees its memory at once.
        marks = tuple(mark for mark in trial.marks(by_rounds) if by_rounds or mark <= goal)
        piece = Piece(fit, contest.folds[fit[2]], trial.params, trial.count_name, marks, goal)
        self._owners[fit] = engine
        self._engines[engine].pieces.append(piece)
        if fit[:2] in self._suspects:
            self._engines[engine].retrying = fit[:2]

    def _dispatch(self, engine: Hashable, state: _EngineState) -> tuple[Hashable, Hashable, Batch]:
        service = self.contests[state.pieces[0].fit[0]].service
        planned = {piece.fit for piece in state.pieces}
        release = [fit for fit in state.taken_away if self.contests[fit[0]].service == service]
        state.taken_away = [fit for fit in state.taken_away if fit not in release]
        for fit in [fit for fit in state.held if fit not in planned]:
            contest = self.contests[fit[0]]
            is_surplus = fit[1] not in contest.waiting and len(state.held) > _MOST_FITS_HELD
            if contest.service == service and (fit[1] < contest.settled or is_surplus):
                del state.held[fit], self._owners[fit]
                release.append(fit)
        return engine, service, Batch(state.pieces, release, _SLICE_SECONDS)

    def _isolating(self, idle: dict[Hashable, _EngineState]) -> bool:
        """Give a suspect its last try, once all other engines are at rest."""
        for trial, goals in self._suspects.last_tries():
            if fits := [(*trial, fold) for fold in goals if self._end_of((*trial, fold))]:
                if idle and len(idle) == len(self._engines):
                    engine = self._owners.get(fits[0], next(iter(idle)))
                    self._plan(engine, fits[0], min(goals[fits[0][2]], self._end_of(fits[0])))
                    self._isolated = self._engines[engine].pieces
                return True
        return False

    def _condemn(self, trial: TrialId) -> None:
        contest = self.contests[trial[0]]
        self._suspects.drop(trial)
        if record := contest.record(trial[1]):
            error = "Its engine died each time it ran: it crashes, or needs more memory than there is."
            record.errors = dict.fromkeys(range(len(contest.folds)), error) | record.errors
            contest.review(trial[1])


def _fits(number: int, place: int, goals: dict[int, int]) -> Iterator[tuple[FitId, int]]:
    for fold, goal in goals.items():
        yield (number, place, fold), goal
