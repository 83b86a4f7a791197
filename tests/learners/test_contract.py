"""What every learner must do. A learner that is added to the registry is held to it by itself."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRFRegressor

import nbkit as nk
from nbkit.learners import registry
from nbkit.learners.base import FitData
from nbkit.models.training.recipe import Recipe
from nbkit.models.training.task import define_problem
from nbkit.tuning.sampling.grid import grid_lines, grid_points
from tests.learners.toy import Descent

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
OTHERS = [
    Descent(),
    XGBClassifier(n_estimators=9),
    XGBRFRegressor(n_estimators=3),
    GradientBoostingRegressor(n_estimators=9),
    HistGradientBoostingClassifier(max_iter=9, min_samples_leaf=5),
    make_pipeline(nk.Preparer(), XGBClassifier(n_estimators=9)),
    LGBMClassifier(n_estimators=19, min_data_in_leaf=5),
    CatBoostRegressor(n_estimators=19, eta=0.2),
    ExtraTreesRegressor(n_estimators=9),
    make_pipeline(nk.Preparer(), LGBMClassifier(n_estimators=19, min_child_samples=5)),
    make_pipeline(nk.Preparer(encode="onehot"), LGBMRegressor(n_estimators=19, min_child_samples=5)),
    make_pipeline(nk.Preparer(), CatBoostClassifier(iterations=19, learning_rate=0.3)),
    make_pipeline(nk.Preparer(), HistGradientBoostingClassifier(max_iter=9, min_samples_leaf=5)),
]
QUICKER = {
    "catboost": {"iterations": 30, "learning_rate": 0.2},
    "hist": {"max_iter": 30},
    "extra_trees": {"n_estimators": 9},
}
CASES = [(each, task) for each in (*registry.LEARNERS, *OTHERS) for task in registry.learner_for(each).tasks]


def table(task):
    random = np.random.default_rng(0)
    x, plan = random.normal(size=120), random.choice(["a", "b", "c"], 120)
    y = 2 * x + (plan == "a") + random.normal(0, 0.2, 120)
    rows = pd.DataFrame({"x": x, "plan": plan, "gappy": np.where(x > 1, np.nan, random.normal(size=120))})
    labels = np.array(["low", "mid", "high"])[np.digitize(y, [-0.5, 1])]
    return rows if task == "clustering" else rows.assign(y=y if task == "regression" else labels)


@pytest.fixture(params=CASES, ids=lambda case: f"{registry.learner_for(case[0]).name}-{case[1]}")
def case(request, monkeypatch):
    monkeypatch.setitem(registry.LEARNERS, "descent", Descent())
    learner, task = request.param
    return learner, task, table(task), None if task == "clustering" else "y"


def trained(learner, task, rows, target, **options):
    params = QUICKER.get(learner) if isinstance(learner, str) else None
    return nk.train(rows, target, learner=learner, task=task, params=params, **options)


def test_it_learns_repeatably_and_predicts_a_row_alone_as_in_a_batch(case):
    _, task, rows, _ = case
    model, again = (trained(*case, threads=threads) for threads in (1, 2))
    outputs = model.outputs(rows)
    np.testing.assert_array_equal(outputs, again.outputs(rows))
    np.testing.assert_allclose(model.outputs(rows[5:6]), outputs[5:6], rtol=1e-5, atol=1e-7)
    assert outputs.shape == ((120,) if task == "regression" else (120, len(model.labels)))
    if task != "regression":
        np.testing.assert_allclose(outputs.sum(axis=1), 1, rtol=1e-5)
    if task != "clustering":
        evaluation, loss = model.evaluate(rows), "rmse" if task == "regression" else "logloss"
        assert evaluation.scores[loss] < 0.7 * evaluation.baseline[loss]
        assert model.importance().idxmax() == "x"


def test_it_is_stored_without_code_and_travels_to_engines(case):
    learner, task, rows, target = case
    model = trained(pickle.loads(pickle.dumps(learner)), task, rows, target)
    path = model.save("model", include_rows=True)
    for same in (nk.load_model(path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(same.outputs(rows), model.outputs(rows))
        assert same.save("again", include_rows=True).read_bytes() == path.read_bytes()


def test_its_first_grid_is_valid_and_a_slip_is_named(case):
    learner, task, rows, target = case
    problem = define_problem(rows, target, task=task)[0]
    if grid := registry.learner_for(learner).grids.get(task):
        for point in grid_points(grid_lines(grid)):
            Recipe(learner, problem, point).check()
    with pytest.raises(nk.NbkitError, match="Unknown parameter 'no_such'"):
        Recipe(learner, problem, {"no_such": 1}).check()


def test_each_stage_of_a_shared_fit_equals_a_fit_of_that_size(case):
    learner, task, rows, target = case
    problem, X, y = define_problem(rows, target, task=task)
    base = Recipe(learner, problem)
    count = base.adapter.shared_count(base.estimator, len(X))
    assert bool(count) == (
        base.name not in ("linear", "splines", "mlp", "svm", "bayes", "kmeans", "XGBRFRegressor")
    )
    if count:
        training = base.training_rows(X, y)
        rate = {"learning_rate": 0.1} if base.name == "catboost" else {}  # Its own depends on the count.
        short, long = (Recipe(learner, problem, rate | {count.parameter: size}) for size in (2, 7))
        expected = [recipe.fit(training).outputs(training.prepared) for recipe in (short, long)]
        fit = long.adapter.start(long.estimator, problem, FitData(training, {"all": training}))
        fit.advance(2)
        np.testing.assert_allclose(fit.predictions("all").outputs, expected[0], rtol=1e-6)
        frozen = fit.freeze()
        fit.advance(5)
        assert fit.rounds == 7
        np.testing.assert_allclose(fit.predictions("all").outputs, expected[1], rtol=1e-6)
        np.testing.assert_allclose(frozen.outputs(training.prepared), expected[0], rtol=1e-6)
