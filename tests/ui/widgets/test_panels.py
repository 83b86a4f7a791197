"""Each panel alone, without a kernel."""

import os
import subprocess
import threading
import warnings
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import nbkit as nk
from nbkit.ui.widgets.state.jobs import STATE
from nbkit.ui.widgets.state.traces import given
from tests.support import alive, controller_of, descendants, require_mpi, wait_until
from tests.ui.widgets.clicking import after, dated_table, upload

MARKUP, ESCAPED = "<img src=x>", "&lt;img src=x&gt;"


def test_data_loads_drops_and_splits_as_its_code_does(opened, rerun, churn):
    churn.to_csv("it's.csv", index=False)
    panel = opened(nk.DataPanel())
    after(panel, (panel.source, '"it\'s.csv"'), (panel.options, "na_values='north'"), panel.load_button)
    after(panel, (panel.drop_choice, (MARKUP,)), (panel.target_choice, "plan"), (panel.held_out, "10"))
    assert panel.data["region"].isna().sum() == (churn["region"] == "north").sum()
    assert (panel.target, len(panel.test), MARKUP in panel.train) == ("plan", 30, False)
    assert ESCAPED in panel.preview.value and MARKUP not in panel.preview.value
    pd.testing.assert_frame_equal(rerun(panel)["train"], panel.train)


@pytest.mark.parametrize("name", ["train", "table"])
def test_the_code_does_not_write_over_the_table_that_was_passed_in(opened, rerun, churn, monkeypatch, name):
    monkeypatch.setattr(f"__main__.{name}", churn, raising=False)
    panel = opened(nk.DataPanel(churn))
    after(panel, (panel.drop_choice, ("age",)))
    again = rerun(panel, **{name: churn})
    assert again[name] is churn and again["train_rows"].equals(panel.train)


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


@pytest.mark.parametrize(
    ("last", "why"),
    [
        ([f"seen by the night shift on round {n}" for n in range(60)], "is free text"),
        ([f"A{n}" for n in range(60)], "only names each row"),
        ([f"make{n % 40}" for n in range(60)], "seldom has the same value twice"),
        ([1.5, 2.5, None, None, None] * 12, "is mostly empty"),
        ([None] * 60, "is mostly empty"),
        (pd.date_range("2024-01-01", periods=60), "holds dates"),
    ],
)
def test_an_unlikely_last_column_is_not_taken_for_the_target(opened, last, why):
    table = pd.DataFrame({"x": range(60), "y": ["a", "b"] * 30, "last": last})
    panel = opened(nk.DataPanel(table))
    assert (panel.target, panel.train, panel.errors) == (None, None, []) and panel.profile
    assert f"{why}. Choose a column under “{panel.target_choice.description}”." in panel.outcome.value
    after(panel, (panel.target_choice, "y"))
    assert (panel.target, len(panel.train)) == ("y", 48) and why not in panel.outcome.value
    assert opened(nk.DataPanel(table, "last")).target == "last"
    with pytest.raises(nk.NbkitError, match=f"{why}. Pass the column to predict as target="):
        nk.SearchPanel(table)


@pytest.mark.parametrize(
    "last",
    [
        range(60),
        [f"${n}.50" for n in range(60)],
        ["yes", "no", None] * 20,
        [f"kind {n % 20}" for n in range(60)],
        ["would not buy it ever again", "would buy it again at once"] * 30,
    ],
)
def test_a_likely_last_column_is_the_target(opened, last):
    assert opened(nk.DataPanel(pd.DataFrame({"x": [0.5, 1.5] * 30, "last": last}))).target == "last"


@pytest.mark.parametrize(
    ("name", "target"), [("auto-mpg.data", None), ("penguins_raw.csv", None), ("glass.arff", "Type")]
)
def test_the_default_target_of_real_tables(opened, tables, name, target):
    assert opened(nk.DataPanel(tables / name)).target == target


def test_an_upload_replaces_no_file_and_its_code_finds_it(opened, rerun):
    Path("a.csv").write_text("mine")
    panel = opened(nk.DataPanel())
    upload(panel, "../a.csv", b"x;y\n" + b"1;a\n2;b\n" * 5)
    assert Path("a.csv").read_text() == "mine"
    assert rerun(panel)["data"].shape == panel.data.shape == (10, 2)


def test_options_belong_to_their_file_and_a_reload_keeps_the_choices(opened):
    Path("a.csv").write_text("".join(f"{n},{n % 2},{n * n},-1\n" for n in range(20)))
    panel = opened(nk.DataPanel("a.csv"))
    after(panel, (panel.target_choice, "column_2"), (panel.options, "names=[p, q, r, s]"), panel.load_button)
    assert panel.target == "q" and "read with names=" in panel.preview.value
    after(panel, (panel.drop_choice, ("s",)), panel.load_button)
    assert (panel.target, list(panel.train)) == ("q", ["p", "q", "r"])
    upload(panel, "b.csv", b"w,x,y,z\n" + b"1,2,3,a\n2,3,4,b\n" * 5)
    assert (list(panel.train), panel.target, panel.options.value) == (list("wxyz"), "z", "")
    after(panel, (panel.source, "a.csv"), panel.load_button)
    assert list(panel.data) == list("pqrs")
    after(panel, (panel.options, "drop='w'"))
    upload(panel, "c.csv", b"w,x,z\n" + b"1,2,a\n2,3,b\n" * 5)
    assert list(panel.data) == ["x", "z"]


def test_a_file_that_the_page_held_back_is_named_and_the_next_loads(opened):
    panel = opened(nk.DataPanel())
    upload(panel, "big.csv", b"", kind="too-large/11000000")
    assert "big.csv has 11.0 MB" in panel.errors[0] and "Path or URL" in panel.errors[0]
    upload(panel, "small.csv", b"x,y\n" + b"1,a\n2,b\n" * 5)
    assert panel.errors == [] and len(panel.data) == 10


@pytest.mark.parametrize(("typed", "rows"), [("0.3", 90), ("30", 90), ("30 %", 90), ("7 rows", 7)])
def test_the_held_out_share_as_people_type_it(opened, churn, typed, rows):
    panel = opened(nk.DataPanel(churn[["age", "churn"]]))
    after(panel, (panel.held_out, typed))
    assert len(panel.test) == rows
    after(panel, (panel.held_out, "150"))
    assert "“Held out” takes" in panel.errors[0] and panel.test is None


def test_rows_are_held_out_by_time_or_group_even_if_that_column_is_dropped(opened, rerun, churn):
    panel = opened(nk.DataPanel(churn))
    after(panel, (panel.time_choice, "signup_date"), (panel.drop_choice, ("signup_date", "age")))
    assert not {"signup_date", "age"} & set(panel.train) and "by time" in panel.outcome.value
    assert churn["signup_date"][panel.train.index].max() < panel.test["signup_date"].min()
    pd.testing.assert_frame_equal(rerun(panel, data=churn)["train"], panel.train)
    after(panel, (panel.time_choice, "(none)"), (panel.group_choice, "region"))
    assert not set(panel.train["region"]) & set(panel.test["region"])
    after(panel, (panel.time_choice, "plan"))
    assert panel.errors[0].endswith("choose another “Time column”.")


def test_a_time_that_was_found_is_told_once_with_the_control_that_undoes_it(opened):
    panel = opened(nk.DataPanel(dated_table()))
    assert "set “Time column” to (none)" in panel.outcome.value and not panel.messages.value
    assert "time=" not in panel.outcome.value + panel.report.value
    after(panel, (panel.time_choice, "(none)"))
    assert "at random" in panel.outcome.value and "time=False" in panel.code


def test_warnings_show_in_the_panel_each_time_and_nowhere_else(opened, churn):
    with warnings.catch_warnings(record=True) as elsewhere:
        warnings.simplefilter("default")
        panel = opened(nk.DataPanel(churn, "payment_method"))
        after(panel, (panel.held_out, "30"))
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


def test_more_mpi_engines_than_cores_are_refused_in_a_sentence(opened, monkeypatch):
    require_mpi()
    monkeypatch.setenv("OMPI_MCA_rmaps_base_oversubscribe", "0")
    panel = opened(nk.ClusterPanel())
    after(panel, (panel.kind, "MPI engines"), (panel.count, 4 * os.cpu_count()), panel.start_button)
    [error] = panel.errors
    assert error.startswith("MPI has fewer cores than") and error.endswith("Ask for fewer “Engines”.")


def test_open_mpis_refusal_of_root_is_a_sentence(opened, monkeypatch):
    require_mpi()
    if os.geteuid() or b"OpenRTE" not in subprocess.check_output(["mpiexec", "--version"]):
        pytest.skip("needs root and Open MPI 4")
    monkeypatch.delenv("OMPI_ALLOW_RUN_AS_ROOT")
    panel = opened(nk.ClusterPanel())
    after(panel, (panel.kind, "MPI engines"), (panel.count, 1), panel.start_button)
    assert panel.errors == ["Open MPI refuses to run as root. Use another user, or local engines."]


@pytest.mark.parametrize(
    ("example", "learner"),
    [
        ("iris", name)
        for name in ("xgboost", "lightgbm", "hist", "linear", "splines", "forest", "mlp", "svm", "bayes")
    ]
    + [("diabetes", name) for name in ("xgboost", "linear", "forest", "mlp", "svm")],
)
def test_every_grid_that_is_filled_in_suits_its_learner(opened, example, learner):
    table = nk.example(example)
    settings = opened(nk.SearchPanel(table, learner=learner)).form.settings()
    params = {name: 2 if name == "n_estimators" else values[0] for name, values in settings["grid"].items()}
    with warnings.catch_warnings(action="ignore"):
        model = nk.train(table.iloc[::5], "target", learner=learner, params=params)
    assert params.keys() <= model.params.keys()


def test_search_counts_fits_runs_once_and_matches_its_code(opened, rerun, churn):
    grid = {"max_depth": [1, 2, 3], "n_estimators": [5, 30]}
    panel = opened(nk.SearchPanel(churn, "churn", grid, prepare={"outliers": "clip"}, cluster="serial"))
    form = panel.form
    after(panel, (form.folds, "3"), (form.stopping, "median rule"), (form.rule["margin"], 0.01))
    assert "6 points × 3 folds = <b>18 fits" in form.size.value
    after(panel, (form.metric, "auc"), panel.start_button)
    assert panel.result.metric == "auc" and "margin=0.01" in panel.code
    assert panel.plots.effect.value and panel.plots.heat_map.value and panel.live.picture.value
    assert panel.resume_button.disabled and not panel.start_button.disabled
    pd.testing.assert_frame_equal(rerun(panel, data=churn)["result"].to_frame(), panel.result.to_frame())

    result = panel.result
    after(panel, (form.grid, "max_dept = 1"), panel.start_button)
    assert "Did you mean 'max_depth'?" in panel.errors[0] and "have changed" in panel.hint.value
    assert panel.result is result and "max_dept'" not in panel.code
    after(panel, (form.grid, "max_depth = 1"), (form.stopping, "none: fit all in full"), panel.start_button)
    assert panel.errors == [] and "stopping=None" in panel.code and not panel.plots.heat_map.value


def test_a_search_that_fails_says_why_and_each_learner_keeps_its_grid(opened):
    panel = opened(nk.SearchPanel(nk.example("iris"), grid={"C": [-1]}, learner="linear", cluster="serial"))
    after(panel, panel.start_button)
    assert "Every grid point failed" in panel.live.troubles.value and panel.result is None
    after(panel, (panel.form.learner, "bayes"), (panel.form.learner, "linear"))
    assert panel.form.grid.value == "C = -1" and not panel.start_button.disabled


def test_a_look_at_another_plan_or_task_changes_no_setting(opened, churn):
    panel = opened(nk.SearchPanel(churn))
    form = panel.form
    after(panel, (form.plan, "a grid of my own"), (form.plan, "the best blend"))
    assert form.settings() == {}
    after(panel, (form.learner, "bayes"), (form.metric, "auc"), (form.task, "regression"))
    assert form.settings() == {"task": "regression"}
    after(panel, (form.task, "classification"))
    assert form.settings() == {"learner": "bayes", "metric": "auc"}
    after(panel, (form.task, "regression"), (form.learner, "svm"), (form.task, "classification"))
    assert form.learner.value == "svm"


def test_a_learner_keeps_the_step_that_was_typed_for_it(opened):
    panel = opened(nk.SearchPanel(nk.example("iris"), learner="xgboost"))
    form, box = panel.form, panel.form.rule["min_steps"]
    after(panel, (form.stopping, "median rule"), (box, 35), (form.learner, "linear"))
    assert box.value == "2"
    after(panel, (box, 3), (form.learner, "lightgbm"))
    assert box.value == "35"
    after(panel, (form.learner, "svm"))
    assert form.settings()["stopping"]["min_steps"] == 3
    after(panel, (box, "2.5"), panel.start_button)
    assert panel.errors == ["“Judge from step” takes a whole number, 1 or more, not '2.5'."]


@pytest.mark.parametrize(
    ("table", "shown", "chosen"), [("churn", "yes", "no"), ("iris", "(all classes)", "setosa")]
)
def test_the_positive_class_is_shown_and_can_be_set(opened, table, shown, chosen):
    panel = opened(
        nk.SearchPanel(nk.example(table).iloc[::5, 1:], grid={"C": [1]}, learner="linear", cluster="serial")
    )
    assert panel.form.positive.label == shown
    after(panel, (panel.form.positive, chosen), (panel.form.metric, "recall"), panel.start_button)
    assert panel.result.best_model.problem.positive == chosen and f"positive={chosen!r}" in panel.code


def test_a_budget_becomes_the_trials_that_repeat_the_search(opened, rerun, monkeypatch):
    table = nk.example("diabetes").head(150)
    panel = opened(nk.SearchPanel(table, cluster="serial"))
    assert panel.form.settings() == {}
    after(panel, (panel.form.learner, "linear"), (panel.form.budget, "soon"), panel.start_button)
    assert "“Time budget” takes" in panel.errors[0]
    after(panel, (panel.form.budget, "1 s"), panel.start_button)
    assert f"trials={panel.result.trials}" in panel.code and "budget=" not in panel.live.table.value
    monkeypatch.setenv("NBKIT_HOME", "no-journal")
    assert rerun(panel, data=table)["result"].best_score == panel.result.best_score


def test_past_searches_open_with_their_plots_and_code(opened, rerun):
    iris = nk.example("iris")
    first, second = (
        nk.search(iris, "target", {"C": each}, learner="linear") for each in ([0.01, 0.1], [7, 9])
    )
    panel = opened(nk.SearchPanel())
    after(panel, (panel.sections.choice, "Past searches"))
    assert f"{second.best_score:.5g}" in panel.past_report.value and panel.plots.effect.value
    after(panel, (panel.past, panel.past.options[1][0]))
    assert rerun(panel)["past"].best_params == first.best_params and panel.result is None


def test_a_large_score_is_written_out(opened):
    table = dated_table(100).drop(columns="date").eval("sales = sales * 1e4")
    result = nk.search(table, "sales", {"alpha": [1]}, learner="linear", cv=2, cluster="serial")
    model, search = opened(nk.ModelPanel(result)), opened(nk.SearchPanel())
    after(search, (search.sections.choice, "Past searches"))
    for text in (model.headline.value, model.search_choice.label, search.past.label):
        assert f"rmse {result.best_score:,.0f}" in text


def test_model_evaluates_saves_and_registers(opened, rerun, model, churn):
    test = churn.tail(100)
    panel = opened(nk.ModelPanel(model, test))
    assert panel.evaluation.scores == model.evaluate(test).scores
    assert all(picture.value for picture in panel.pictures)
    Path("model.nbkit").write_text("mine")
    after(panel, panel.save_button, panel.save_button)
    assert "exists" in panel.errors[0] and Path("model.nbkit").read_text() == "mine"
    after(panel, panel.model_file.replace_button, panel.register_button, panel.report_file.button)
    assert "<h1>" in Path("report.html").read_text(encoding="utf-8")
    for kept in (nk.load_model("model.nbkit"), nk.Workspace().models.get("model")):
        assert kept.predict(test).equals(model.predict(test))
    assert rerun(panel, model=model, test=test)["version"].id == panel.version.id


def test_a_report_is_written_only_under_the_name_of_a_web_page(opened, model, churn):
    panel = opened(nk.ModelPanel(model, churn.tail(100)))
    file, box = panel.report_file, "“Report, as a web page”"
    after(panel, (file.path, "report.pdf"), file.button)
    assert panel.errors == [f"The name 'report.pdf' under {box} must end in .html or .htm."]
    after(panel, (file.path, "reports/"), file.button)
    assert panel.errors == [f"Type a file's name under {box} first."]
    after(panel, (file.path, "report.HTM"), file.button, (file.path, "./report"), file.button)
    assert sorted(each.name for each in Path().glob("report*")) == ["report.HTM", "report.html"]
    assert "./report.html" in panel.status.value and "'./report.html'" in panel.code
    after(panel, file.button)
    assert panel.errors[0].startswith("./report.html exists.")
    after(panel, file.replace_button)
    assert panel.errors == []


def test_an_error_goes_once_the_user_has_moved_on(opened, model):
    Path("a file").touch()
    panel = opened(nk.ModelPanel(model))
    after(panel, (panel.path, "a file/model.nbkit"), panel.save_button)
    assert "Could not write" in panel.errors[0]
    after(panel, panel.register_button)
    assert panel.errors == [] and "Registered" in panel.status.value


def test_an_error_stays_for_as_long_as_its_box_is_wrong(opened, model, churn):
    data = opened(nk.DataPanel(churn))
    after(data, (data.held_out, "a third"), (data.source, "other.csv"))
    assert data.train is None and ["“Held out” takes" in each for each in data.errors] == [True]
    after(data, (data.held_out, "30"))
    assert data.errors == [] and len(data.test) == 90

    panel = opened(nk.ModelPanel(model))
    form = panel.decision
    after(panel, (form.rule, "of my own"), (form.probability, "30"), (panel.sections.choice, "Save"))
    assert ["“Probability” takes" in each for each in panel.errors] == [True]
    after(panel, (form.probability, "0.3"))
    assert panel.errors == [] and panel.model.threshold == 0.3


def test_a_model_with_rows_names_the_box_that_allows_them(opened):
    panel = opened(nk.ModelPanel(nk.train(nk.example("iris"), "target", learner="svm")))
    after(panel, panel.save_button)
    assert panel.errors[0].endswith("tick “Allow training rows”.")
    after(panel, (panel.include_rows, True), panel.save_button)
    assert Path("model.nbkit").exists()


def test_model_decides_by_costs_and_scores_segments_as_its_code_does(opened, rerun, churn):
    train, test = nk.split(churn.drop(columns="customer_id"), "churn")
    result = nk.search(train, "churn", {"C": [1]}, learner="linear", cv=3, cluster="serial")
    panel = opened(nk.ModelPanel(result, test))
    assert (
        "linear with C=1" in panel.headline.value
        and f"{panel.evaluation.scores['auc']:.3f}" in panel.headline.value
    )
    form = panel.decision
    after(
        panel,
        (form.miss, 50),
        (form.false_alarm, 5),
        (form.calibrate, True),
        (form.rule, "with the least cost"),
    )
    expected = result.best_model.calibrated().with_threshold(costs={"fn": 50, "fp": 5})
    assert panel.model.threshold == expected.threshold and panel.cost_picture.value
    assert "cost" in panel.headline.value and "from before" not in panel.headline.value
    after(panel, (form.miss, "a lot"))
    assert "“Cost of a miss” takes" in panel.errors[0] and panel.model.threshold == expected.threshold
    after(panel, (panel.segment_by, "plan"))
    again = rerun(panel, result=result, test=test)
    assert again["evaluation"].scores == panel.evaluation.scores
    assert again["segments"].equals(expected.evaluate(test, by="plan").segments)
    assert "premium" in panel.segment_table.value and panel.segment_picture.value


def test_predict_scores_a_file_names_its_drift_and_writes_inert_text(opened, rerun, model, churn):
    new = churn.drop(columns="churn").assign(monthly_charge=churn["monthly_charge"] * 100, note="=1+1")
    new.to_csv("new.csv", index=False)
    panel = opened(nk.PredictPanel(model))
    after(panel, (panel.source, "new.csv"), panel.load_button, (panel.reasons, "2"), panel.output.button)
    assert (
        panel.drift.columns == ["monthly_charge"] and MARKUP not in panel.preview.value + panel.report.value
    )
    written = pd.read_csv("predictions.csv")
    assert written["prediction"].tolist() == model.predict(new).tolist() and set(written["note"]) == {"'=1+1"}
    assert written["probability_yes"].to_numpy() == pytest.approx(model.predict_proba(new)["yes"].to_numpy())
    assert rerun(panel, model=model)["scored"].equals(panel.predictions) and "reason_2" in written
    after(panel, (panel.source, "predictions.csv"), panel.load_button)
    assert "already" in panel.errors[0] and len(panel.predictions) == len(new)


def test_a_file_that_is_being_scored_goes_to_the_next_model(opened, model, churn):
    churn.to_csv("new.csv", index=False)
    panel, eager = opened(nk.PredictPanel(model)), model.with_threshold(0.1)
    with STATE:  # The first model cannot answer before the next one comes.
        panel.source.value = "new.csv"
        panel.load_button.click()
        panel.use(given(eager, "model"))
    assert panel.wait(120) and panel.predictions["prediction"].tolist() == eager.predict(churn).tolist()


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


def test_explain_shows_the_rows_values_all_rows_and_one_column(opened, rerun, model, churn):
    panel = opened(nk.ExplainPanel(model, churn))
    assert all(str(churn.iloc[0][name]) in panel.values.value for name in ("churn", "plan", "monthly_charge"))
    assert ESCAPED in panel.values.value
    after(panel, (panel.sections.choice, "All rows"), (panel.sections.choice, "One column"))
    assert panel.effect.column == model.importance().index[0] and "Importance" in panel.summary_report.value
    after(panel, (panel.effect_column, "plan"))
    again = rerun(panel, model=model, data=churn)
    assert again["effect"].to_frame().equals(model.effects("plan", churn).to_frame())
    assert len(again["overall"]) == len(churn)


def test_explain_warns_only_of_the_row_on_show(opened, model, churn):
    rows = churn.tail(20).astype({"region": object}).reset_index(drop=True)
    rows.loc[1, "region"] = "Atlantis"
    panel = opened(nk.ExplainPanel(model, rows))
    assert "Atlantis" not in panel.messages.value
    after(panel, panel.next_button)
    assert "Atlantis" in panel.messages.value + panel.report.value


def test_explain_takes_any_estimator(opened):
    table = nk.example("diabetes")
    features = table[["bmi", "bp"]]
    estimator = LinearRegression().fit(features, table["target"])
    panel = opened(nk.ExplainPanel(estimator, features))
    after(panel, panel.next_button)
    assert panel.explanation.prediction == pytest.approx(estimator.predict(features)[1])
