"""A study whose trials race over the folds, in heats.

The trials of a heat go through the stages together, against each other and the best completed point of their
group's earlier heats. `_run_heat` does that as if on one engine, pausing wherever a score is missing, and
its verdicts are final.
"""

import math
from collections import Counter, deque
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from nbkit.tuning.curves import Outcome
from nbkit.tuning.execution.studies.study import Study
from nbkit.tuning.stopping.forecasts import Sibling
from nbkit.tuning.stopping.race import Leader, Race
from nbkit.tuning.stopping.rivals import BestPoints, EarlyLeaders, Families, Turn
from nbkit.tuning.stopping.stages import Stages, Standing
from nbkit.tuning.stopping.verdicts import TrialState
from nbkit.tuning.trial import Trial


@dataclass
class _Group:
    """The trials that are compared with each other. `champion` is the best point of their finished heats."""

    champion: Leader | None = None
    early: EarlyLeaders = field(default_factory=EarlyLeaders)


@dataclass
class _Entrant:
    """A trial in an open heat. `expected` is what a provisional forecast leaves of it, until rivals change.

    `first_best` is its best point in the first stage. `judged_by` sums up the rivals of its provisional verdicts,
    and `news` those of the latest one.
    """

    stages: Stages
    heat: int
    group: _Group
    family: Hashable
    settled: Standing
    provisional: Standing
    expected: Standing | None = None
    news: Hashable = None
    first_best: Leader | None = None
    judged_by: Hashable = None
    urgency: tuple[int, int, Turn] = (0, 0, (0, 0, 0, 0))

    @property
    def speed(self) -> float:
        return -(self.stages.trial.rate or 0)


class RacingStudy(Study):
    """A group's first trial is a heat by itself, so that a search has a completed point from early on."""

    def _set_up(self) -> None:
        assert isinstance(self.criteria.rule, Race)
        self._race = self.criteria.rule
        self._first_folds = self._race.first_folds(len(self.folds), self.criteria.by_rounds)
        self._unopened: deque[range] = deque()
        self._heats: deque[range] = deque()
        self._entrants: dict[int, _Entrant] = {}
        self._unoffered: deque[int] = deque()
        self._queue: list[int] | None = None
        self._family_of: list[Hashable] = []
        self._family_sizes: Counter[Hashable] = Counter()

        self._running: Iterator[int] | None = None
        self._blocked_on: int | None = None
        self._groups: dict[Hashable, _Group] = {}
        self._families, self._early_families = Families(), Families()
        self._stale: set[int] = set()
        self._has_news = False

    def queue(self) -> Iterator[int]:
        self._queue = self._queue or self._by_urgency(self.waiting)
        for place in self._queue:
            # Rivals change often, so a trial is judged afresh only when it is about to get more work.
            if place in self.waiting and place != self._blocked_on and self._has_new_rivals(place):
                self._look_ahead(place)
            if place in self.waiting:
                yield place

    def is_done_with(self, place: int, fold: int) -> bool:
        entrant = self._entrants.get(place)
        return entrant is None or fold < entrant.settled.folds or not entrant.settled.live

    def open_next(self) -> int | None:
        while self._unoffered or self._unopened or self._has_news:
            if not self._unoffered:
                places = self._open_more() if self._unopened else self._review_paused()
                self._unoffered.extend(self._by_urgency(set(places) & self.waiting.keys()))
            elif (place := self._unoffered.popleft()) in self.waiting:
                return place
        return None

    def _review_paused(self) -> list[int]:
        """Judge afresh the paused trials whose rivals have changed.

        Those that must go on after all can then use the idle engines together, not one by one in their turn.
        """
        self._reorder_leaders()
        paused = [at for at, each in self._entrants.items() if at not in self.waiting and each.settled.live]
        places = [at for at in paused if self._entrants[at].judged_by != self._rivals_of(at)]
        for place in places:
            entrant = self._entrants[place]
            entrant.provisional, entrant.expected = entrant.settled, None
            self._look_ahead(place)
        self._has_news, self._queue = False, None
        return places

    def _reorder_leaders(self) -> None:
        """Turns shift as siblings settle, and the champion stands for the heats that are over."""
        for group in self._groups.values():
            group.early.reorder(
                (self._turn(at, self._early_families), each.first_best)
                for at, each in self._entrants.items()
                if each.first_best and each.group is group
            )

    def _rivals_of(self, place: int) -> Hashable:
        entrant = self._entrants[place]
        first = entrant.group.early.before(self._turn(place, self._early_families), None)
        leaders = [
            first,
            *(
                each.leader
                for folds, each in entrant.group.early.best.items()
                if folds <= entrant.provisional.folds
            ),
        ]
        return tuple(each and each.loss for each in leaders), len(self._faster_than(entrant))

    def _by_urgency(self, places: Iterable[int]) -> list[int]:
        return sorted(places, key=lambda place: (place != self._blocked_on, self._entrants[place].urgency))

    def _add(self, trials: Sequence[Trial]) -> None:
        super()._add(trials)
        start, stop = len(self.trials) - len(trials), len(self.trials)
        # When a sampler's next trials arrive depends on timing, so a family does not outlast its batch.
        self._family_of += [(start, trial.family) for trial in trials]
        self._family_sizes.update(self._family_of[start:])
        for name, alike in groupby(range(start, stop), lambda place: self.trials[place].group):
            places, is_new = list(alike), name not in self._groups
            self._groups.setdefault(name, _Group())
            cuts = sorted({places[0], *places[is_new :: self._race.heat], places[-1] + 1})
            self._unopened.extend(range(*pair) for pair in pairwise(cuts))

    def _drop_open(self) -> None:
        self._set_up()

    def _next_to_open(self) -> range:
        self._heats.append(self._unopened.popleft())
        return self._heats[-1]

    def _judge(self, places: Sequence[int]) -> None:
        for place in places:
            if place not in self._entrants:
                stages = Stages(self.trials[place], self._scores[place], self._race, self.criteria)
                start, heat, group = (
                    stages.start(),
                    self._heats[-1].start,
                    self._groups[self.trials[place].group],
                )
                self._entrants[place] = _Entrant(stages, heat, group, self._family_of[place], start, start)
        places = [place for place in places if not self._still_waits(place)]
        self._stale.update(places)
        self._queue = None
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
        group = self._entrants[heat.start].group
        while not (yield from self._run_stages(heat, failed)):
            group.early = EarlyLeaders()
        for place in heat:
            entrant = self._entrants.pop(place)
            if (best := entrant.stages.best(entrant.settled, group.champion)) and best is not group.champion:
                spread = best.rows.std(axis=0, ddof=1) if len(best.rows) > 1 else None
                group.champion = best._replace(rows=best.rows.copy(), spread=spread)
            self._show(place, TrialState(entrant.stages.outcomes(entrant.settled)))
            self._settle()
            self._family_sizes[entrant.family] -= 1
            for families in (
                () if self._family_sizes[entrant.family] else (self._families, self._early_families)
            ):
                families.curves.pop(entrant.family, None)
        self._heats.popleft()
        self._reorder_leaders()
        for place in self.waiting:
            self._entrants[place].news = None

    def _run_stages(self, heat: range, failed: dict[int, dict[int, Outcome]]) -> Generator[int, None, bool]:
        """Return ``False`` if a leader fails on a later fold: others may have dropped out because of it."""
        for place in heat:
            entrant = self._entrants[place]
            self._families.curves[entrant.family].pop(place, None)
            entrant.first_best = None
            self._fix(place, entrant.stages.start().without(failed[place]))
        have_led: set[int | None] = set()
        for folds in range(self._first_folds, len(self.folds) + 1):
            best, is_void = BestPoints(self._champion_on(self._entrants[heat.start].group, folds)), False
            live = [place for place in heat if self._entrants[place].settled.live]
            for place in self._in_turn(live) if folds == self._first_folds else live:
                standing = yield from self._run_stage(place, best.leader)
                failures = {count: each for count, each in standing.out.items() if each.status == "failed"}
                is_void |= place in have_led and len(failures) > len(failed[place])
                failed[place] = failures
                best.add(place, self._entrants[place].stages.best(standing, None))
                have_led.update(best.places[:1])
            if is_void:
                return False
            have_led.update(best.places)
            rivals = best.points
            for place in live:
                entrant = self._entrants[place]
                self._fix(place, replace(entrant.stages.judge(entrant.settled, rivals), is_judged=True))
        return True

    def _run_stage(self, place: int, leader: Leader | None) -> Generator[int, None, Standing]:
        entrant = self._entrants[place]
        stages, before = entrant.stages, entrant.settled
        if not before.folds:
            before = stages.forecast(before, leader, self._families.faster(entrant.family, stages.trial.rate))
        while (step := stages.advance(before, leader))[1]:
            self._publish(place, *step)
            yield place
        self._fix(place, standing := step[0])
        self._share(place, standing)
        if not before.folds and (sibling := stages.as_sibling(standing)):
            for families in (self._families, self._early_families):
                families.curves[entrant.family][place] = sibling
        return standing

    def _in_turn(self, places: list[int]) -> Iterator[int]:
        """Lazily, since the order within a rate depends on how the faster rates did."""
        for _, alike in groupby(
            sorted((self._entrants[at].speed, at) for at in places), lambda pair: pair[0]
        ):
            yield from sorted((at for _, at in alike), key=lambda at: self._turn(at, self._families))

    def _turn(self, place: int, families: Families) -> Turn:
        entrant = self._entrants[place]
        faster = families.faster(entrant.family, entrant.stages.trial.rate)
        return entrant.heat, entrant.speed, faster[0].least_loss if faster else math.inf, place

    def _champion_on(self, group: _Group, folds: int) -> Leader | None:
        if group.champion is None:
            return None
        rows = group.champion.rows[:folds]
        return group.champion._replace(loss=self._race.objective.mean_loss(rows), rows=rows)

    def _fix(self, place: int, standing: Standing) -> None:
        entrant = self._entrants[place]
        if standing.live or entrant.provisional.live:
            self._stale.add(place)
        entrant.settled, entrant.provisional, entrant.expected = standing, standing, None

    def _publish(self, place: int, standing: Standing, due: dict[int, int]) -> None:
        entrant = self._entrants[place]
        entrant.urgency = (entrant.heat, standing.folds, self._turn(place, self._early_families))
        later = range(standing.folds, len(self.folds))
        ahead = entrant.stages.scores.goals(later, standing.live[-1]) if due else {}
        self._show(place, TrialState(entrant.stages.outcomes(standing), due, ahead))

    def _look_ahead(self, place: int) -> None:
        """Take a trial as far as its scores go, with provisional verdicts."""
        entrant, due = self._entrants[place], dict[int, int]()
        stages, standing, group = entrant.stages, entrant.provisional, entrant.group
        if not standing.folds:
            turn = self._turn(place, self._early_families)
            leader = group.early.before(turn, self._champion_on(group, self._first_folds))
            if entrant.expected is None or self._has_new_rivals(place):
                entrant.expected = stages.forecast(standing, leader, self._faster_than(entrant))
            standing, due = stages.advance(entrant.expected, leader)
        while standing.folds and not due:
            entrant.provisional = standing
            self._share(place, standing)
            standing = stages.judge(standing, group.early.best[standing.folds].points)
            if not standing.live or standing.folds == len(self.folds):
                break
            standing, due = stages.advance(standing)
        entrant.news, entrant.judged_by = self._news_for(entrant), None if due else self._rivals_of(place)
        self._publish(place, standing, due)
        # Without blocks, nothing can be judged before a point has completed, so later folds may be wasted.
        if due and standing.folds and self._race.objective.first_block is None and not group.champion:
            self.waiting[place].due = {}

    def _share(self, place: int, standing: Standing) -> None:
        """Let other trials' provisional verdicts profit from this one's scores."""
        entrant, folds, self._has_news = self._entrants[place], standing.folds, True
        stages, curves = entrant.stages, self._early_families.curves[entrant.family]
        if place not in curves and (sibling := stages.as_sibling(standing)):
            curves[place] = sibling
        if not folds:
            return
        early = entrant.group.early
        best = early.best.setdefault(folds, BestPoints(self._champion_on(entrant.group, folds)))
        best.add(place, own := stages.best(standing, None))
        if folds == self._first_folds and own and best.leader:
            entrant.first_best = own._replace(spread=best.leader.spread)
            early.add(self._turn(place, self._early_families), entrant.first_best)

    def _news_for(self, entrant: _Entrant) -> tuple[int, int]:
        """It changes with whatever could spare a waiting trial its next fit."""
        folds = entrant.provisional.folds
        best = entrant.group.early.best.get(folds or self._first_folds)
        if folds:
            return folds, best.changes if best else 0
        siblings = len(self._faster_than(entrant))
        return -siblings, best.leaders if best and siblings > 1 else 0

    def _faster_than(self, entrant: _Entrant) -> list[Sibling]:
        return self._early_families.faster(entrant.family, entrant.stages.trial.rate)

    def _has_new_rivals(self, place: int) -> bool:
        return self._entrants[place].news != self._news_for(self._entrants[place])

    def _still_waits(self, place: int) -> bool:
        """Strike off a trial's work that is done, if its next verdict waits for more."""
        state, scores = self.waiting.get(place), self._scores[place]
        if (
            not (state and state.due)
            or scores.errors
            or not (due := scores.goals(state.due, max(state.due.values())))
        ):
            return False
        self._show(
            place, TrialState(state.outcomes, due, scores.goals(state.ahead, max(state.ahead.values())))
        )
        return True
