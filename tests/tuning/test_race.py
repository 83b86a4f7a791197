"""The race's arithmetic by hand, its verdicts on made-up curves, and its winner beside an exhaustive search's."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score, log_loss, mean_absolute_error, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, StratifiedKFold, cross_val_score
from xgboost import XGBClassifier

import nbkit as nk
from nbkit.learners.fitted import FittedConstant
from nbkit.learners.predictions import Predictions, Rows
from nbkit.metrics.blocks import BLOCKS, block_scores, blocks_of, has_blocks
from nbkit.metrics.registry import find_metric
from nbkit.models.training.task import define_problem
from nbkit.tuning.curves import Measure
from nbkit.tuning.execution.studies.racing import RacingStudy
from nbkit.tuning.sampling.sampler import Proposals
from nbkit.tuning.stopping.forecasts import Sibling, forecast, reach
from nbkit.tuning.stopping.race import Leader, Race
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.trial import Trial
from tests.tuning.support import classes, numbers, simulate

LOSS = Measure("loss", False, 0, 1)
WOBBLE = np.resize([1.0, -1.0], BLOCKS) * math.sqrt(BLOCKS - 1)  # Its mean has a standard error of 1.


def row(loss, noise=0.0):
    return [loss, *(loss + noise * WOBBLE)]


def predictions(data, outputs, weights=None):
    problem, X, y = define_problem(data, "y")
    return Predictions(FittedConstant.of(problem, y), Rows(X, y, weights=weights), outputs)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("logloss", log_loss),
        ("neg_log_loss", log_loss),
        ("auc", roc_auc_score),
        ("error", lambda y, p, **options: 1 - accuracy_score(y, p > 0.5, **options)),
        ("f1", lambda y, p, **options: f1_score(y, p > 0.5, **options)),
    ],
)
def test_each_block_has_scikit_learns_score_for_its_rows(name, reference, weighted):
    data, random = classes(400), np.random.default_rng(0)
    chance, weights = random.random(400), random.random(400) if weighted else np.ones(400)
    whole = predictions(data, np.column_stack([1 - chance, chance]), weights if weighted else None)
    blocks = blocks_of(whole.truth, stratified=True)
    parts = [blocks == block for block in range(BLOCKS)]
    expected = [reference(whole.truth[at], chance[at], sample_weight=weights[at]) for at in parts]
    assert block_scores(find_metric(name), whole, blocks) == pytest.approx(expected, rel=1e-4)
    assert np.ptp([whole.truth[at].sum() for at in parts]) <= 1


def test_blocks_of_a_root_or_a_ratio_average_to_the_whole():
    data = numbers(320)
    whole, blocks = predictions(data, data["y"].to_numpy() / 2), blocks_of(np.zeros(320), stratified=False)
    mean = {name: np.mean(block_scores(find_metric(name), whole, blocks)) for name in ("rmse", "r2", "mae")}
    assert mean["rmse"] == pytest.approx(np.sqrt(np.mean((data["y"] / 2) ** 2)), rel=1e-4)
    assert mean["r2"] == pytest.approx(np.mean((data["y"] / 2) ** 2) / np.var(data["y"]), rel=1e-4)
    assert mean["mae"] == pytest.approx(mean_absolute_error(data["y"], data["y"] / 2), rel=1e-4)


def test_a_users_metric_has_no_blocks_even_under_a_known_name():
    assert not has_blocks(nk.metric(lambda actual, predicted: 0.0, maximize=False, name="rmse"))


@pytest.mark.parametrize(
    ("done", "width"), [(1, 2.5 * math.sqrt(4 / 5)), (2, 2.5 * math.sqrt(3 / 10)), (5, 0.5 / 5**0.5)]
)
def test_the_margin_is_what_the_remaining_folds_can_change(done, width):
    # Noise that both points share, however large, counts for nothing.
    leader = Leader(0.3, np.array([row(0.3, 5)] * done))
    values = np.array([[row(0.4, 5.01)]] * done)
    assert Race(LOSS, LOSS).margins(LOSS, values, [leader], 5).item() == pytest.approx(0.01 * width)
    forecasts = Race(LOSS, LOSS).margins(LOSS, values, [leader], 5, forecast=True)
    assert forecasts.item() == pytest.approx(0.01 * (width + 0.5 / done**0.5))


def test_without_blocks_one_fold_proves_nothing_and_two_need_the_folds_spread():
    bare, race = Measure("loss", False), Race(LOSS, LOSS)
    one = race.margins(bare, np.array([[[9.0]]]), [Leader(0.3, np.array([[0.3]]), np.array([0.1]))], 5)
    assert one.item() == np.inf
    two = race.margins(bare, np.full((2, 1, 1), 9.0), [Leader(0.3, np.full((2, 1), 0.3), np.array([0.1]))], 5)
    assert two.item() == pytest.approx(0.1 * 2.5 * math.sqrt(3 / 10))


def test_a_curve_is_extended_straight_until_it_has_flattened_and_then_in_log_rounds():
    marks, losses = np.array([10, 20, 30, 40]), np.array([0.9, 0.6, 0.5, 0.48])
    assert reach(marks, losses, 100, 0.01) == pytest.approx(
        [-np.inf, 0.6 - 8 * 0.3, 0.5 - 7 * 0.1, 0.48 - 6 * 0.02]
    )
    assert reach(marks, losses, 100, 0.3)[-1] == pytest.approx(0.48 - 0.02 * math.log(2.5) / math.log(4 / 3))
    assert reach(marks, np.array([0.5, 0.53, 0.52, 0.6]), 100, 0.3)[-1] == pytest.approx(0.6 - 2 * 0.01)
    assert reach(marks, losses[::-1], 100, 0.3)[-1] == 0.9


def test_a_slow_rate_is_forecast_from_two_faster_ones():
    marks = np.array([10, 20, 30, 40])
    near, far = (
        Sibling(rate, marks, np.array([[row(loss) for loss in losses]]))
        for rate, losses in ((0.1, [0.6, 0.5, 0.4, 0.39]), (0.3, [0.5, 0.5, 0.6, 0.7]))
    )
    assert forecast(LOSS, 0.03, 100, near, far) == (pytest.approx(0.4 - 0.35 * 0.1), 2)


def race(losses, trials=None, folds=5, errors=(), **settings):
    """Race points whose loss on each fold is given. Each pair of them differs by noise of about 0.01."""
    trials = trials or [Trial({"id": at}, None, {1: [at]}) for at in range(len(losses))]
    criteria = Criteria((LOSS,), Race(LOSS, LOSS, **settings), by_rounds=trials[0].count_name is not None)
    study = RacingStudy("", Proposals(trials=trials), range(folds), criteria)

    def scores_of(params, fold, mark):
        loss = losses[params["id"]]
        loss = loss(mark) if callable(loss) else loss[fold]
        return [loss, *(loss + 0.03 * np.random.default_rng(params["id"]).normal(size=BLOCKS))]

    simulate(study, scores_of, engines=2, kills=lambda piece: (piece.params["id"], piece.fold) in errors)
    return study


def folds_of(study):
    return [outcome.fold_count for _, outcome in sorted(study.outcomes.items())]


def test_a_point_gets_as_many_folds_as_it_stays_close_for():
    study = race(
        [[0.5] * 5, [0.3] * 5, [0.9] * 5, [0.315, 0.325, 0.32, 0.3, 0.3], [0.305, 0.3, 0.3, 0.3, 0.29]]
    )
    assert folds_of(study)[:3] == [5, 5, 1]
    assert 1 < folds_of(study)[3] < 5
    assert study.winner() == 4
    assert study.outcomes[2].reason.startswith(
        "on 1 of 5 folds: its loss is 0.9; the leader has 0.3, and noise"
    )


@pytest.mark.parametrize(("rival_fails", "status"), [(False, "stopped"), (True, "completed")])
def test_a_point_within_noise_of_the_leader_is_outclassed_by_one_that_is_like_it(rival_fails, status):
    rows = [row(0.9), row(0.300, 0.02), row(0.305), row(0.31, 0.001)]
    trials = [Trial({"id": at}, None, {1: [at]}) for at in range(4)]
    study = RacingStudy("", Proposals(trials=trials), range(5), Criteria((LOSS,), Race(LOSS, LOSS)))
    simulate(
        study,
        lambda params, fold, mark: rows[params["id"]],
        engines=2,
        kills=lambda piece: rival_fails and (piece.params["id"], piece.fold) == (2, 1),
    )
    assert (study.winner(), study.outcomes[3].status) == (1, status)
    if not rival_fails:
        assert "on 1 of 5 folds: its loss is 0.31; a better point has 0.305" in study.outcomes[3].reason


@pytest.mark.parametrize("failure", [{"errors": {(1, 3)}}, {}])
def test_those_who_trailed_a_leader_that_fails_later_are_let_back_in(failure):
    leader = [0.1] * 5 if failure else [0.1, 0.1, 0.1, np.nan, 0.1]
    study = race([[0.9] * 5, leader, [0.5] * 5, [0.7] * 5], **failure)
    assert [each.status for each in study.outcomes.values()] == [
        "completed",
        "failed",
        "completed",
        "stopped",
    ]


def test_a_first_period_that_misleads_does_not_decide():
    losses = [[0.5] * 5, [0.1, 0.3, 0.6, 0.6, 0.6], [0.5, 0.4, 0.2, 0.2, 0.2]]
    assert race(losses).winner() == 1
    assert race(losses, shuffled=False).winner() == 2


def boosted(*rates):
    return [
        Trial({"id": at}, "n", {50: [2 * at], 200: [2 * at + 1]}, rate, "one")
        for at, rate in enumerate(rates)
    ]


def test_a_slow_rate_that_cannot_win_is_never_fitted_and_one_that_can_is():
    def curve(rate, penalty):
        return lambda rounds: 0.2 + 0.5 / (1 + rate * rounds) + penalty * rate

    hopeless = race([curve(rate, 0) for rate in (0.3, 0.1, 0.01)], boosted(0.3, 0.1, 0.01))
    assert (hopeless.winner(), folds_of(hopeless)[4:]) == (1, [0, 0])
    assert hopeless.outcomes[5].reason.startswith("not fitted: going by learning rates 0.3 and 0.1 on 1 of 5")
    assert race([curve(rate, 1) for rate in (0.3, 0.1, 0.05)], boosted(0.3, 0.1, 0.05)).winner() == 5


def test_a_curve_that_overfits_is_cut_short_and_its_smaller_count_goes_on():
    study = race([lambda rounds: 0.3 + abs(rounds - 50) / 500], boosted(0.3))
    assert [(each.status, each.steps, each.fold_count) for each in study.outcomes.values()] == [
        ("completed", 50, 5),
        ("stopped", 60, 1),
    ]


GRID = {"max_depth": [1, 4], "learning_rate": [0.01, 0.1, 0.5], "n_estimators": [20, 60]}


@pytest.mark.parametrize(("metric", "scoring"), [("logloss", "neg_log_loss"), ("auc", "roc_auc")])
def test_every_score_is_xgboosts_own_on_the_folds_that_it_names(metric, scoring):
    data, cv = classes(2700), StratifiedKFold(3, shuffle=True, random_state=0)
    result, full = (
        nk.search(data, "y", GRID, cv=cv, metric=metric, stopping=rule, resume=False)
        for rule in ("auto", None)
    )
    assert (result.best_params, result.best_score) == (full.best_params, full.best_score)
    assert result.work_saved > full.work_saved + 0.2
    table, splits = result.to_frame(), list(cv.split(data, data["y"]))
    assert (table["folds"] == 3)[table["status"] == "completed"].all()
    assert table["score"].isna().equals(table["folds"] == 0)
    for point in table.query("status == 'stopped' and folds > 0").iloc[::2].itertuples():
        model = XGBClassifier(
            max_depth=point.max_depth, learning_rate=point.learning_rate, n_estimators=point.steps
        )
        scores = cross_val_score(
            model, data.drop(columns="y"), data["y"], scoring=scoring, cv=splits[: point.folds]
        )
        assert point.score == pytest.approx(abs(scores.mean()), rel=1e-5)
        assert f"on {point.folds} of 3 folds" in point.reason


@pytest.mark.parametrize(
    ("options", "fewest_folds"),
    [
        ({}, 1),
        ({"cv": ShuffleSplit(5, test_size=0.2, random_state=0)}, 1),
        ({"cv": KFold(5)}, 3),
        ({"time": "day"}, 3),
        ({"groups": "day"}, 3),
        ({"groups": "day", "cv": GroupKFold(5, shuffle=True, random_state=0)}, 3),
        ({"metric": nk.metric(lambda actual, predicted: abs(actual - predicted).sum(), maximize=False)}, 2),
    ],
)
def test_only_shuffled_folds_and_known_metrics_are_judged_from_one_fold(options, fewest_folds):
    data = numbers(4000).assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(4000) // 40, "D"))
    options = {"time": False, "groups": False} | options
    result = nk.search(data, "y", {"alpha": [1, 1e3, 1e4, 1e5, 1e6]}, learner="linear", **options)
    assert (result.best_params, result.to_frame()["folds"].min()) == ({"alpha": 1}, fewest_folds)


class Patience:
    def should_stop(self, curve, completed, *, maximize):
        return len(curve) >= 2 and curve[-1] > min(each[-1] for each in completed) and not maximize


class Lenient(nk.MedianStopping):
    def should_stop(self, curve, completed, *, maximize):
        return len(curve) == 3 and "three is enough"


@pytest.mark.parametrize(
    ("rule", "steps", "reason"),
    [
        (Patience(), 20, "at round 20: Patience stopped it (logloss 0."),
        (Patience().should_stop, 20, "at round 20: should_stop stopped it"),
        (Lenient(), 30, "at round 30: three is enough (logloss 0."),
    ],
)
def test_a_users_own_rule_decides(rule, steps, reason):
    grid = {"learning_rate": [0.001, 0.1, 0.002], "n_estimators": [50]}
    table = nk.search(classes(), "y", grid, cv=3, stopping=rule).to_frame()
    assert table["steps"][0] == steps
    assert table["reason"][0].startswith(reason)


def test_a_rule_that_raises_or_is_a_class_is_named():
    with pytest.raises(nk.NbkitError, match="rule <lambda> failed"):
        nk.search(classes(), "y", GRID, stopping=lambda curve: True)
    with pytest.raises(nk.NbkitError, match=r"instance of it: Patience\(\)"):
        nk.search(classes(), "y", GRID, stopping=Patience)
