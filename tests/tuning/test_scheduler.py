"""The pure scheduler, under every order of events that a simulation can think of."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbkit as nk
from nbkit.tuning.contest import Contest
from nbkit.tuning.curves import Measure
from nbkit.tuning.judging import Terms
from nbkit.tuning.plan import make_rule
from nbkit.tuning.scheduler import Scheduler
from nbkit.tuning.trial import Trial
from tests.tuning.support import simulate

LOSS, FOLDS = Measure("loss", False), 4


def scores_of(params, fold, trees):
    shape = random.Random(params["id"])
    floor, rate, overfit = shape.uniform(0.2, 0.5), shape.uniform(0.01, 0.2), shape.uniform(0, 1e-3)
    return [floor + 0.5 * math.exp(-rate * trees) + overfit * trees + 0.01 * math.sin(fold + params["id"])]


def contest(stopping, by_rounds, known=False, trials=12):
    grid = [Trial({"id": n}, "trees", {25: [2 * n], 120: [2 * n + 1]}) for n in range(trials)]

    def recall(trial, fold):
        return {mark: scores_of(trial.params, fold, mark) for mark in trial.marks(True)} if known else {}

    return Contest(
        "", grid, range(FOLDS), Terms((LOSS,), make_rule(stopping, by_rounds, LOSS, LOSS), by_rounds), recall
    )


def table(each):
    return [(o.status, o.steps, o.reason, repr(o.score)) for _, o in sorted(each.outcomes.items())]


def replayed(stopping, by_rounds):
    reference = contest(stopping, by_rounds, known=True)
    assert reference.open_next() is None
    return reference


@pytest.mark.parametrize("by_rounds", [True, False])
@pytest.mark.parametrize("stopping", ["auto", "median", None])
@given(engines=st.integers(1, 9), seed=st.integers(), all_die=st.booleans())
def test_no_timing_or_death_changes_a_verdict(stopping, by_rounds, engines, seed, all_die):
    run, reference = contest(stopping, by_rounds), replayed(stopping, by_rounds)
    simulate(run, scores_of, engines, seed, death_rate=0.03, all_die=all_die)
    assert table(run) == table(reference)
    assert ("stopped" in {outcome.status for outcome in run.outcomes.values()}) == bool(stopping)


@pytest.mark.parametrize("by_rounds", [True, False])
def test_stopping_saves_real_work(by_rounds):
    spent = {rule: simulate(contest(rule, by_rounds, trials=40), scores_of, 2) for rule in ("auto", None)}
    assert spent[None] == 40 * FOLDS * 120
    assert spent["auto"] < 0.75 * spent[None]


@given(engines=st.integers(1, 5), seed=st.integers(), all_die=st.booleans(), by_rounds=st.booleans())
def test_only_the_trials_that_kill_engines_fail(engines, seed, all_die, by_rounds):
    run = contest(None, by_rounds)
    simulate(run, scores_of, engines, seed, kills=lambda piece: piece.params["id"] in (3, 4), all_die=all_die)
    assert sorted(at for at, outcome in run.outcomes.items() if outcome.status != "completed") == [6, 7, 8, 9]
    assert "engine died" in run.outcomes[6].reason


@pytest.mark.parametrize("engines", [1, 2, 4, 9])
def test_a_trial_fails_after_three_tries_however_many_engines_each_accident_takes(engines):
    run, scheduler, used = contest(None, by_rounds=True, trials=1), Scheduler(), []
    scheduler.add(run)
    while not run.is_over:
        for engine in range(engines):
            scheduler.join(engine)
        used.append(len(scheduler.assign()))
        for engine in range(engines):
            scheduler.leave(engine, died=True)
    assert used == [min(engines, FOLDS), 1, 1]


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
