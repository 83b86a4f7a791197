"""A study whose trials race over the folds, in heats.

The trials of a heat go through the stages together, against each other and the best completed point of earlier
heats. `_run_heat` does that as if on one engine, pausing wherever a score is missing, and its verdicts are final.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from nbkit.tuning.curves import Outcome
from nbkit.tuning.execution.study import Study
from nbkit.tuning.stopping.forecasts import Sibling
from nbkit.tuning.stopping.race import Leader, Race
from nbkit.tuning.stopping.stages import Stages, Standing
from nbkit.tuning.stopping.verdicts import TrialState
from nbkit.tuning.trial import Trial

# A heat's scores stay in memory, and its points complete only at its end.
_HEAT_TRIALS = 256

# A trial's turn in the first stage: its heat, the faster rate first, then the better siblings first.
Turn = tuple[int, float, float, int]
# Each family's curves, by their trial's place.
Siblings = defaultdict[Hashable, dict[int, Sibling]]


@dataclass
class _Entrant:
    stages: Stages
    heat: int
    settled: Standing
    provisional: Standing
    urgency: tuple[int, int, Turn] = (0, 0, (0, 0, 0, 0))


class RacingStudy(Study):
    """The first trial is a heat by itself, so that a search has a completed point from early on."""

    def _set_up(self) -> None:
        assert isinstance(self.criteria.rule, Race)
        self._race = self.criteria.rule
        self._first_folds = self._race.first_folds(len(self.folds), self.criteria.by_rounds)
        self._unopened: deque[range] = deque()
        self._heats: deque[range] = deque()
        self._entrants: dict[int, _Entrant] = {}
        self._unoffered: deque[int] = deque()
        self._families: list[Hashable] = []
        self._family_sizes: Counter[Hashable] = Counter()

        self._running: Iterator[int] | None = None
        self._blocked_on: int | None = None
        self._champion: Leader | None = None
        self._siblings: Siblings = defaultdict(dict)

        # What is known ahead of the final verdicts: the best point on so many folds, and in the first stage,
        # each point that beat all those with an earlier turn.
        self._best: dict[int, Leader | None] = {}
        self._first_leaders: list[tuple[Turn, Leader]] = []
        self._early_siblings: Siblings = defaultdict(dict)
        self._stale: set[int] = set()

    def queue(self) -> Iterator[int]:
        return (place for place in self._by_urgency(self.waiting) if place in self.waiting)

    def is_done_with(self, place: int, fold: int) -> bool:
        if (entrant := self._entrants.get(place)) is None:
            return True
        return fold < entrant.settled.folds or not entrant.settled.live

    def open_next(self) -> int | None:
        while self._unoffered or self._unopened:
            if not self._unoffered:
                self._unoffered.extend(self._by_urgency(self.waiting.keys() & self._open_more()))
            elif (place := self._unoffered.popleft()) in self.waiting:
                return place
        return None

    def _by_urgency(self, places: Iterable[int]) -> list[int]:
        return sorted(places, key=lambda place: (place != self._blocked_on, self._entrants[place].urgency))

    def _add(self, trials: Sequence[Trial]) -> None:
        super()._add(trials)
        start, stop = len(self.trials) - len(trials), len(self.trials)
        # When a sampler's next trials arrive depends on timing, so a family does not outlast its batch.
        self._families += [(start, trial.family) for trial in trials]
        self._family_sizes.update(self._families[start:])
        cuts = sorted({start, *range(start or 1, stop, _HEAT_TRIALS), stop})
        self._unopened.extend(range(*pair) for pair in pairwise(cuts))

    def _next_to_open(self) -> range:
        self._heats.append(self._unopened.popleft())
        return self._heats[-1]

    def _judge(self, places: Sequence[int]) -> None:
        for place in places:
            if place not in self._entrants:
                stages = Stages(self.trials[place], self._scores[place], self._race, self.criteria)
                start = Standing(tuple(sorted(stages.trial.points)))
                self._entrants[place] = _Entrant(stages, self._heats[-1].start, start, start)
        self._stale.update(places)
        while self._heats and (self._running is None or self._blocked_on in places):
            self._running = self._running or self._run_heat(self._heats[0])
            self._blocked_on = next(self._running, None)
            if self._blocked_on is not None:
                break
            self._running = None
        while self._stale:
            stale, self._stale = sorted(self._stale), set()
            for place in stale:
                if place in self._entrants and place != self._blocked_on:
                    self._look_ahead(place)

    def _run_heat(self, heat: range) -> Iterator[int]:
        """Yield the place of a trial whenever its scores are missing, until the heat is settled."""
        failed: dict[int, dict[int, Outcome]] = {place: {} for place in heat}
        while not (yield from self._run_stages(heat, failed)):
            self._best, self._first_leaders = {}, []
        for place in heat:
            entrant, family = self._entrants.pop(place), self._families[place]
            if (best := entrant.stages.best(entrant.settled, self._champion)) is not self._champion and best:
                spread = best.rows.std(axis=0, ddof=1) if len(best.rows) > 1 else None
                self._champion = best._replace(rows=best.rows.copy(), spread=spread)
            self._show(place, TrialState(entrant.stages.outcomes(entrant.settled)))
            self._settle()
            self._family_sizes[family] -= 1
            if not self._family_sizes[family]:
                del self._family_sizes[family]
                self._siblings.pop(family, None), self._early_siblings.pop(family, None)
        self._heats.popleft()

    def _run_stages(self, heat: range, failed: dict[int, dict[int, Outcome]]) -> Generator[int, None, bool]:
        """Return ``False`` if a leader fails on a later fold: others may have dropped out because of it."""
        for place in heat:
            self._siblings[self._families[place]].pop(place, None)
            self._fix(place, Standing(tuple(sorted(self.trials[place].points))).without(failed[place]))
        have_led: set[int] = set()
        for folds in range(self._first_folds, len(self.folds) + 1):
            is_first, leader, is_void = folds == self._first_folds, self._champion_on(folds), False
            live = [place for place in heat if self._entrants[place].settled.live]
            for place in self._in_turn(live) if is_first else live:
                entrant, family = self._entrants[place], self._families[place]
                rivals = (leader, self._faster(place, self._siblings)) if is_first else ()
                while (step := entrant.stages.advance(entrant.settled, *rivals))[1]:
                    self._wait(place, *step)
                    yield place
                self._fix(place, standing := step[0])
                if standing.folds:
                    self._note(place, standing)
                if is_first and (sibling := entrant.stages.as_sibling(standing)):
                    self._siblings[family][place] = sibling
                failures = {count: each for count, each in standing.out.items() if each.status == "failed"}
                is_void |= place in have_led and len(failures) > len(failed[place])
                failed[place] = failures
                if (best := entrant.stages.best(standing, leader)) is not leader:
                    leader = best
                    have_led.add(place)
            if is_void:
                return False
            for place in live:
                entrant = self._entrants[place]
                self._fix(place, replace(entrant.stages.judge(entrant.settled, leader), is_judged=True))
        return True

    def _in_turn(self, places: list[int]) -> Iterator[int]:
        """Lazily, since the order within a rate depends on how the faster rates did."""
        by_rate = sorted(places, key=self._speed)
        for _, alike in groupby(by_rate, self._speed):
            yield from sorted(alike, key=lambda place: self._turn(place, self._siblings))

    def _speed(self, place: int) -> float:
        return -(self.trials[place].rate or 0)

    def _turn(self, place: int, siblings: Siblings) -> Turn:
        curves = (
            self._race.guide.as_loss(each.values).mean(axis=0) for each in self._faster(place, siblings)[:1]
        )
        return self._entrants[place].heat, self._speed(place), min(map(min, curves), default=math.inf), place

    def _faster(self, place: int, siblings: Siblings) -> list[Sibling]:
        """The curves of the trials that differ from this one only in a faster rate, the nearest first."""
        trial = self.trials[place]
        known = siblings[self._families[place]].values()
        return sorted(
            (each for each in known if each.rate > (trial.rate or math.inf)), key=lambda each: each.rate
        )

    def _champion_on(self, folds: int) -> Leader | None:
        if self._champion is None:
            return None
        rows = self._champion.rows[:folds]
        return self._champion._replace(loss=float(self._race.objective.as_loss(rows).mean()), rows=rows)

    def _fix(self, place: int, standing: Standing) -> None:
        self._entrants[place].settled = self._entrants[place].provisional = standing
        self._stale.add(place)

    def _wait(self, place: int, standing: Standing, due: dict[int, int]) -> None:
        entrant = self._entrants[place]
        entrant.urgency = (entrant.heat, standing.folds, self._turn(place, self._early_siblings))
        ahead = (
            entrant.stages.scores.goals(range(standing.folds, len(self.folds)), standing.live[-1])
            if due
            else {}
        )
        self._show(place, TrialState(entrant.stages.outcomes(standing), due, ahead))

    def _look_ahead(self, place: int) -> None:
        """Take a trial as far as its scores go, with provisional verdicts."""
        entrant, due = self._entrants[place], dict[int, int]()
        while not due:
            if entrant.provisional.folds:
                self._note(place, entrant.provisional)
            standing = entrant.stages.judge(entrant.provisional, self._best.get(entrant.provisional.folds))
            if not standing.live or standing.folds == len(self.folds):
                break
            standing, due = entrant.stages.advance(
                standing, *() if standing.folds else self._early_rivals(place)
            )
            if not standing.folds:
                break  # A forecast may change as more curves come in, so it is not kept.
            entrant.provisional = entrant.provisional if due else standing
        self._wait(place, standing, due)

    def _early_rivals(self, place: int) -> tuple[Leader | None, list[Sibling]]:
        turn = self._turn(place, self._early_siblings)
        leaders = [
            self._champion_on(self._first_folds),
            *(each for at, each in self._first_leaders if at < turn),
        ]
        leader = min(filter(None, leaders), key=lambda each: each.loss, default=None)
        return leader, self._faster(place, self._early_siblings)

    def _note(self, place: int, standing: Standing) -> None:
        """Let other trials' provisional verdicts profit from this one's scores."""
        stages, family = self._entrants[place].stages, self._families[place]
        if place not in self._early_siblings[family] and (sibling := stages.as_sibling(standing)):
            self._early_siblings[family][place] = sibling
            self._stale.update(at for at in self.waiting if self._families[at] == family and at != place)
        before = self._best.get(standing.folds) or self._champion_on(standing.folds)
        best = self._best[standing.folds] = stages.best(standing, before)
        if best is not before:
            self._stale.update(at for at in self.waiting if self._is_between_fits(at, standing.folds))
        if standing.folds == self._first_folds and (own := stages.best(standing, None)):
            turn = self._turn(place, self._early_siblings)
            if not any(at <= turn and each.loss <= own.loss for at, each in self._first_leaders):
                kept = [(at, each) for at, each in self._first_leaders if at < turn or each.loss < own.loss]
                self._first_leaders = [*kept, (turn, own._replace(spread=best and best.spread))]

    def _is_between_fits(self, place: int, folds: int) -> bool:
        """Whether a better leader on so many `folds` could spare the trial its next fit."""
        done = self._entrants[place].provisional.folds
        if done or folds != self._first_folds:
            return done == folds
        return len(self._faster(place, self._early_siblings)) > 1
