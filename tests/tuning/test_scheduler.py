"""The pure scheduler, under every order of events that a simulation can think of."""

import math
import random
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbkit as nk
from nbkit.metrics.blocks import BLOCKS
from nbkit.tuning.curves import Measure
from nbkit.tuning.execution.messages import FitId, PieceResult
from nbkit.tuning.execution.scheduler import Scheduler
from nbkit.tuning.execution.studies.racing import RacingStudy
from nbkit.tuning.execution.studies.sequential import SequentialStudy
from nbkit.tuning.sampling.sampler import Proposals
from nbkit.tuning.stopping.race import Race
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.stopping.selection import make_rule
from nbkit.tuning.trial import Trial
from tests.tuning.support import simulate

LOSS, FOLDS = Measure("loss", False, 0, 1), 4


def scores_of(params, fold, trees):
    shape = random.Random(params["id"])
    floor, rate, overfit = shape.uniform(0.2, 0.5), shape.uniform(0.01, 0.2), shape.uniform(0, 1e-3)
    loss = floor + 0.5 * math.exp(-rate * trees) + overfit * trees + 0.03 * math.sin(fold + params["id"])
    return [loss, *(loss + 0.1 * math.sin(block * params["id"] + trees) for block in range(BLOCKS))]


def study(stopping, by_rounds, known=False, trials=12, fold_rows=1000, heat=256):
    rates = (0.3, 0.1, 0.03, 0.01)
    grid = [
        Trial({"id": n}, "trees", {25: [2 * n], 120: [2 * n + 1]}, rates[n % 4], n // 4)
        for n in range(trials)
    ]

    def recall(trial, fold):
        return {mark: scores_of(trial.params, fold, mark) for mark in trial.marks(True)} if known else {}

    return (RacingStudy if stopping == "auto" else SequentialStudy)(
        "",
        Proposals(trials=grid),
        range(FOLDS),
        Criteria(
            (LOSS,), make_rule(stopping, by_rounds, LOSS, Race(LOSS, LOSS, fold_rows, heat=heat)), by_rounds
        ),
        recall,
    )


def table(each):
    return [(o.status, o.steps, o.reason, repr(o.score)) for _, o in sorted(each.outcomes.items())]


def replayed(stopping, by_rounds, **options):
    reference = study(stopping, by_rounds, known=True, **options)
    assert reference.open_next() is None
    return reference


@pytest.mark.parametrize("by_rounds", [True, False])
@pytest.mark.parametrize("stopping", ["auto", "median", None])
@given(
    engines=st.integers(1, 9),
    seed=st.integers(),
    all_die=st.booleans(),
    rows=st.sampled_from([100, 400, 1000]),
)
def test_no_timing_or_death_changes_a_verdict(stopping, by_rounds, engines, seed, all_die, rows):
    run, reference = study(stopping, by_rounds, fold_rows=rows), replayed(stopping, by_rounds, fold_rows=rows)
    simulate(run, scores_of, engines, seed, death_rate=0.03, all_die=all_die)
    assert table(run) == table(reference)
    assert ("stopped" in {outcome.status for outcome in run.outcomes.values()}) == bool(stopping)


@pytest.mark.parametrize("engines", [1, 7, 40])
def test_several_heats_end_alike_on_any_number_of_engines(engines):
    run = study("auto", True, trials=40, heat=9)
    simulate(run, scores_of, engines)
    assert table(run) == table(replayed("auto", True, trials=40, heat=9))


@pytest.mark.parametrize("by_rounds", [True, False])
def test_stopping_saves_real_work(by_rounds):
    spent = {rule: simulate(study(rule, by_rounds, trials=40), scores_of, 2) for rule in ("auto", None)}
    assert spent[None] == 40 * FOLDS * 120
    assert spent["auto"] < 0.5 * spent[None]


@given(engines=st.integers(1, 5), seed=st.integers(), all_die=st.booleans(), by_rounds=st.booleans())
def test_only_the_trials_that_kill_engines_fail(engines, seed, all_die, by_rounds):
    run = study(None, by_rounds)
    simulate(run, scores_of, engines, seed, kills=lambda piece: piece.params["id"] in (3, 4), all_die=all_die)
    assert sorted(at for at, outcome in run.outcomes.items() if outcome.status != "completed") == [6, 7, 8, 9]
    assert "engine died" in run.outcomes[6].reason


@pytest.mark.parametrize("engines", [1, 2, 4, 9])
def test_a_trial_fails_after_three_tries_however_many_engines_each_accident_takes(engines):
    run, scheduler, used = study(None, by_rounds=True, trials=1), Scheduler(), []
    scheduler.add(run)
    while not run.is_over:
        for engine in range(engines):
            scheduler.join(engine)
        used.append(len(scheduler.assign()))
        for engine in range(engines):
            scheduler.leave(engine, died=True)
    assert used == [min(engines, FOLDS), 1, 1]


def answer(scheduler, engine, batch):
    """Report that each piece got to its goal, at a second a round."""
    reports = []
    for piece in batch.pieces:
        end = piece.goal
        scores = {mark: scores_of(piece.params, piece.fold, mark) for mark in piece.marks if mark <= end}
        reports.append(PieceResult(piece.fit, scores, end if end < piece.marks[-1] else None, end, end))
    scheduler.finish(engine, reports)


def test_engines_that_wait_for_each_others_folds_do_not_pile_up_trials():
    run, scheduler, chance = study("median", by_rounds=True, trials=60), Scheduler(), random.Random(0)
    scheduler.add(run)
    for engine in range(8):
        scheduler.join(engine)
    running, trials_of = {}, defaultdict(set)
    while running := running | {engine: batch for engine, _, batch in scheduler.assign()}:
        engine = chance.choice(sorted(running))
        trials_of[engine] |= {piece.fit[1] for piece in running[engine].pieces}
        # Two, and one that was paused as a likely loser and has turned out not to be.
        assert len(trials_of[engine] & set(run.waiting)) <= 3
        answer(scheduler, engine, running.pop(engine))
    assert run.is_over


@pytest.mark.parametrize(("resting", "moved"), [(0, []), (1, [(0, 1, 0)])])
def test_an_idle_engine_restarts_a_fit_only_if_it_waits_behind_others(resting, moved):
    run, scheduler = study(None, by_rounds=True, trials=2), Scheduler()
    scheduler.add(run)
    scheduler.join("busy")
    run.open_next(), run.open_next()
    fits = [FitId(0, place, fold) for place in range(2) for fold in range(FOLDS)]
    # The first trial is nearly done and the second has just begun. All fits but one are running.
    for fit in fits:
        scheduler._plan("busy", fit, 10 if fit[1] else 110)
    answer(scheduler, "busy", scheduler._engines["busy"])
    for fit in set(fits) - {(0, resting, 0)}:
        scheduler._plan("busy", fit, 120)
    scheduler.join("idle")
    assert [piece.fit for _, _, batch in scheduler.assign() for piece in batch.pieces] == moved


def test_a_search_applies_the_published_rule_to_the_mean_of_the_folds():
    run, rule, completed = replayed("median", by_rounds=True), nk.MedianStopping(min_steps=2), []
    for number, trial in enumerate(run.trials):

        def mean(trees, trial=trial):
            return sum(scores_of(trial.params, fold, trees)[0] for fold in range(FOLDS)) / FOLDS

        curve = [mean(trees) for trees in range(10, 121, 10)]
        stop = next(
            (10 * n for n in range(1, 12) if rule.should_stop(curve[:n], completed, maximize=False)), 120
        )
        assert run.outcomes[2 * number + 1].steps == stop
        completed += [[*curve[:2], mean(25)]] * (stop > 25) + [curve] * (stop == 120)
