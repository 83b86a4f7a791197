"""Each panel alone, without a kernel."""

import threading
import warnings
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import nbkit as nk
from nbkit.ui.widgets.state.jobs import STATE
from tests.support import alive, controller_of, descendants, wait_until

MARKUP, ESCAPED = "<img src=x>", "&lt;img src=x&gt;"


def after(panel, *changes):
    """Click each button, and give each (control, label or value) pair its value, waiting in between."""
    for change in changes:
        if isinstance(change, tuple):
            setattr(change[0], "label" if hasattr(change[0], "index") else "value", change[1])
        else:
            change.click()
        assert panel.wait(120)


def test_data_loads_drops_and_splits_as_its_code_does(opened, rerun, churn):
    churn.to_csv("it's.csv", index=False)
    panel = opened(nk.DataPanel())
    after(panel, (panel.source, '"it\'s.csv"'), (panel.options, "na_values='north'"), panel.load_button)
    after(panel, (panel.drop_choice, (MARKUP,)), (panel.target_choice, "plan"), (panel.test_percent, 10))
    assert panel.data["region"].isna().sum() == (churn["region"] == "north").sum()
    assert (panel.target, len(panel.test), MARKUP in panel.train) == ("plan", 30, False)
    assert ESCAPED in panel.preview.value and MARKUP not in panel.preview.value
    pd.testing.assert_frame_equal(rerun(panel)["train"], panel.train)


def test_a_failed_load_says_why_and_keeps_the_table(opened, churn):
    panel = opened(nk.DataPanel(churn))
    after(panel, (panel.source, f"{MARKUP}.csv"), panel.load_button)
    assert f"No file &#39;{ESCAPED}.csv" in panel.messages.value and len(panel.train) == 240
    after(panel, (panel.example, "iris"))
    assert (panel.errors, panel.target, len(panel.train)) == ([], "target", 120)


def test_a_target_that_cannot_be_used_leaves_no_split(opened, churn):
    panel = opened(nk.DataPanel(churn))
    after(panel, (panel.target_choice, "currency"))
    assert "constant" in panel.errors[0] and panel.train is None and "split" not in panel.code
    after(panel, (panel.target_choice, "plan"), (panel.drop_choice, ("plan",)))
    assert panel.errors == ["'plan' is the target, so it cannot be dropped."] and panel.train is None


def test_an_upload_replaces_no_file_and_its_code_finds_it(opened, rerun):
    Path("a.csv").write_text("mine")
    panel = opened(nk.DataPanel())
    content = memoryview(b"x;y\n" + b"1;a\n2;b\n" * 5)
    file = {"name": "../a.csv", "type": "", "size": 0, "content": content, "last_modified": 0}
    # What the browser sends, in ipywidgets 8 and 7.
    sent = {"metadata": [file], "data": [content], "_counter": 1}
    panel.upload.set_state(sent if panel.upload.has_trait("_counter") else {"value": [file]})
    assert panel.wait(60) and Path("a.csv").read_text() == "mine"
    assert rerun(panel)["data"].shape == panel.data.shape == (10, 2)


def test_warnings_show_in_the_panel_each_time_and_nowhere_else(opened, churn):
    with warnings.catch_warnings(record=True) as elsewhere:
        warnings.simplefilter("default")
        panel = opened(nk.DataPanel(churn, "payment_method"))
        after(panel, (panel.test_percent, 30))
        warnings.warn("the user's own", stacklevel=1)
    assert "with no value in the target" in panel.messages.value
    # Other kinds come from what earlier tests left to the garbage collector.
    assert [str(each.message) for each in elsewhere if issubclass(each.category, UserWarning)] == [
        "the user's own"
    ]


def test_a_slow_load_blocks_no_click_and_loses_to_a_later_one(opened, monkeypatch):
    began, release = threading.Event(), threading.Event()
    monkeypatch.setattr(
        nk, "load", lambda _: (began.set(), release.wait(60), nk.example("wine"))[-1], raising=False
    )
    panel = opened(nk.DataPanel())
    panel.source.value = "slow.csv"
    panel.load_button.click()
    assert began.wait(60) and "Loading…" in panel.messages.value
    panel.example.value = "iris"
    release.set()
    assert panel.wait(60) and len(panel.data) == 150 and "slow" not in panel.code


def test_prepare_shows_the_effect_of_the_chosen_steps(opened, rerun, churn):
    panel = opened(nk.PreparePanel(churn, "churn"))
    untouched = panel.picture.value
    after(panel, (panel.gaps, "fill with the mean"), (panel.outliers, "clip them"), (panel.fence, 1.5))
    assert panel.prepare == {"impute": "mean", "outliers": "clip", "fence": 1.5}
    assert panel.picture.value != untouched and ESCAPED in panel.report.value
    low, high = churn["data_gb"].quantile([0.25, 0.75])
    prepared = rerun(panel, data=churn)["prepared"]["data_gb"]
    assert prepared.notna().all() and prepared.max() == pytest.approx(high + 1.5 * (high - low))


def test_prepare_shows_the_most_affected_column_until_one_is_picked(opened):
    table = pd.DataFrame({"even": range(20), "spiky": [*range(19), 1000]}) / 2
    panel = opened(nk.PreparePanel(table))
    after(panel, (panel.outliers, "clip them"))
    assert panel.column.label == "spiky"
    after(panel, (panel.column, "even"), (panel.fence, 2))
    assert panel.column.label == "even"


def test_cluster_starts_once_shows_its_engine_and_ends_with_the_panel(opened):
    panel = opened(nk.ClusterPanel())
    after(panel, (panel.kind, "a running cluster"), (panel.file, "nowhere.json"), panel.start_button)
    assert "nowhere.json" in panel.errors[0]
    after(panel, (panel.kind, "local engines"), (panel.count, 1))
    panel.start_button.click()
    after(panel, panel.start_button)
    [engine], watchdog = panel.cluster.engines().itertuples(), controller_of(panel.cluster).parent()
    started = {watchdog, *descendants(watchdog.pid)}
    assert engine.pid in {process.pid for process in started}
    assert all(str(part) in panel.table.value for part in (engine.host, engine.pid, "idle"))
    assert panel.code.endswith("cluster = nk.Cluster(1).start()")
    opened(nk.ClusterPanel(panel.cluster)).close()
    assert panel.cluster.is_running
    panel.close()
    wait_until(lambda: not alive(started))


@pytest.mark.parametrize(
    ("example", "learner"),
    [("iris", name) for name in ("xgboost", "lightgbm", "linear", "forest", "mlp", "svm", "bayes")]
    + [("diabetes", name) for name in ("xgboost", "linear", "forest", "mlp", "svm")],
)
def test_every_grid_that_is_filled_in_suits_its_learner(opened, example, learner):
    table = nk.example(example)
    settings = opened(nk.SearchPanel(table, learner=learner)).form.settings()
    params = {name: 2 if name == "n_estimators" else values[0] for name, values in settings["grid"].items()}
    with warnings.catch_warnings(action="ignore"):
        model = nk.train(table.iloc[::5], "target", learner=learner, params=params, metric=settings["metric"])
    assert params.keys() <= model.params.keys()


def test_search_counts_fits_runs_once_and_matches_its_code(opened, rerun, churn):
    grid = {"max_depth": [1, 2, 3], "n_estimators": [5, 30]}
    panel = opened(nk.SearchPanel(churn, "churn", grid, prepare={"outliers": "clip"}, cluster="serial"))
    form = panel.form
    after(panel, (form.folds, 3), (form.stopping, "published median rule"), (form.rule["margin"], 0.01))
    assert "6 points × 3 folds = <b>18 fits" in form.size.value
    after(panel, (form.metric, "auc"), panel.start_button)
    assert panel.result.metric == "auc" and "margin=0.01" in panel.code
    assert panel.effect.value and panel.heat_map.value and panel.live.picture.value
    assert panel.resume_button.disabled and not panel.start_button.disabled
    pd.testing.assert_frame_equal(rerun(panel, data=churn)["result"].to_frame(), panel.result.to_frame())

    result = panel.result
    after(panel, (form.grid, "max_dept = 1"), panel.start_button)
    assert "Did you mean 'max_depth'?" in panel.errors[0] and "have changed" in panel.hint.value
    assert panel.result is result and "max_dept'" not in panel.code
    after(panel, (form.grid, "max_depth = 1"), (form.stopping, "none: fit all in full"), panel.start_button)
    assert panel.errors == [] and "stopping=None" in panel.code and not panel.heat_map.value


def test_a_search_that_fails_says_why_and_each_learner_keeps_its_grid(opened):
    panel = opened(nk.SearchPanel(nk.example("iris"), grid={"C": [-1]}, learner="linear", cluster="serial"))
    after(panel, panel.start_button)
    assert "Every grid point failed" in panel.live.status.value and panel.result is None
    after(panel, (panel.form.learner, "bayes"), (panel.form.learner, "linear"))
    assert panel.form.grid.value == "C = -1" and not panel.start_button.disabled


def test_model_evaluates_saves_and_registers(opened, rerun, model, churn):
    test = churn.tail(100)
    panel = opened(nk.ModelPanel(model, test))
    assert panel.evaluation.scores == model.evaluate(test).scores
    assert all(picture.value for picture in panel.pictures)
    Path("model.nbkit").write_text("mine")
    after(panel, panel.save_button, panel.save_button)
    assert "exists" in panel.errors[0] and Path("model.nbkit").read_text() == "mine"
    after(panel, panel.replace_button, panel.register_button)
    for kept in (nk.load_model("model.nbkit"), nk.Workspace().models.get("model")):
        assert kept.predict(test).equals(model.predict(test))
    assert rerun(panel, model=model, test=test)["version"].id == panel.version.id


def test_register_straight_after_save_does_both(opened, model):
    panel = opened(nk.ModelPanel(model))
    with STATE:  # No job can begin between the clicks.
        panel.save_button.click()
        panel.register_button.click()
    assert panel.wait(120) and Path("model.nbkit").exists() and panel.version.number == 1


def test_explain_lists_the_worst_mistakes_of_rows_with_repeated_labels(opened, model, churn):
    test = churn.tail(100).set_axis(list("ab") * 50)
    panel = opened(nk.ExplainPanel(model, test))
    chances = model.predict_proba(test)
    worst = (chances["yes"] - (test["churn"] == "yes").to_numpy()).abs().argmax()
    panel.mistakes.index = 0
    assert panel.wait(60) and panel.row.equals(test.iloc[[worst]])
    after(panel, (panel.row_name, "c"))
    assert "no row 'c'" in panel.errors[0]


@pytest.mark.parametrize(
    ("column", "text", "value"),
    [
        (MARKUP, "9", 9),
        ("contract", "annual", "annual"),
        ("monthly_charge", "", None),
        ("plan", "", None),
        ("signup_date", "2020-02-03", pd.Timestamp("2020-02-03")),
    ],
)
def test_an_edit_changes_the_prediction_and_not_the_table(opened, rerun, model, churn, column, text, value):
    original, panel = churn.copy(), opened(nk.ExplainPanel(model, churn))
    after(panel, (panel.row_name, "7"), (panel.label, "yes"), (panel.column, column), (panel.new_value, text))
    expected = model.predict_proba({**churn.iloc[7], column: value})["yes"].item()
    assert panel.errors == [] and panel.explanation.prediction == pytest.approx(expected)
    assert MARKUP not in panel.changes.value + panel.report.value
    assert (
        rerun(panel, model=model, data=churn)["explanation"].to_frame().equals(panel.explanation.to_frame())
    )
    after(panel, panel.reset_button)
    assert panel.row.equals(original.iloc[[7]]) and churn.equals(original)


def test_explain_leads_with_exact_contributions_and_offers_lime(opened, model, churn):
    panel = opened(nk.ExplainPanel(model, churn))
    assert panel.wait(60) and panel.explanation.exact and "method='shapley'" in panel.code.replace('"', "'")
    after(panel, (panel.method, "LIME's conditions"))
    assert panel.explanation.to_frame().equals(nk.explain(model, churn.iloc[0]).to_frame())


def test_explain_takes_any_estimator(opened):
    table = nk.example("diabetes")
    features = table[["bmi", "bp"]]
    estimator = LinearRegression().fit(features, table["target"])
    panel = opened(nk.ExplainPanel(estimator, features))
    after(panel, panel.next_button)
    assert panel.explanation.prediction == pytest.approx(estimator.predict(features)[1])
