"""The panels together, without a kernel."""

import threading
import time
import warnings
from pathlib import Path

import pytest

import nbkit as nk
from nbkit.tuning.execution.worker import Worker
from tests.support import wait_until
from tests.ui.widgets.clicking import after, dated_table


@pytest.fixture
def bench(opened, churn, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Searches stay in this process.
    bench = opened(nk.workbench(churn))
    bench.search_panel.form.grid.value = "max_depth = 1, 2, 3, 4\nn_estimators = 20"
    bench.search_panel.form.folds.value = 2
    return bench


@pytest.fixture
def held(monkeypatch):
    """While this event is clear, fits wait."""
    free, call = threading.Event(), Worker.__call__

    def gated(self, batch):
        while not free.is_set():
            time.sleep(0.01)
        return call(self, batch)

    monkeypatch.setattr(Worker, "__call__", gated)
    yield free
    free.set()


def start(bench):
    bench.search_panel.start()
    return wait_until(lambda: bench.run)


def test_stop_and_resume_end_where_the_shown_code_does(bench, held, rerun, churn, monkeypatch):
    bench.prepare_panel.gaps.label = "fill with 0"
    run = start(bench)
    bench.search_panel.start()
    bench.search_panel.stop()
    assert bench.wait(60) and bench.run is run and run.state == "stopped"
    assert bench.model is None and "stopped early" in bench.code and not bench.best_offer.words.value
    held.set()
    bench.search_panel.resume()
    assert bench.wait(60) and bench.run.state == "finished" and "stopped early" not in bench.code
    assert "prepare={'impute': 0}" in bench.code

    monkeypatch.setenv("NBKIT_HOME", "no-journal")
    again = rerun(bench, data=churn)
    assert again["result"].to_frame().equals(bench.result.to_frame())
    assert again["evaluation"].scores == bench.evaluation.scores
    assert again["explanation"].to_frame().equals(bench.explanation.to_frame())


def stop_with_a_budget(bench):
    """Start the search with no grid and an hour's budget, and stop it once some points have completed."""
    form, before = bench.search_panel.form, bench.run
    after(bench, (form.plan, "the best blend"), (form.learner, "linear"), (form.budget, "1 h"))
    bench.search_panel.start()
    wait_until(lambda: bench.run is not before and bench.run.progress.statuses["completed"] >= 2)
    after(bench, bench.search_panel.stop_button)


def test_a_stopped_search_keeps_its_bar_and_offers_its_best_point(bench):
    bench.tabs.selected_index = 3
    stop_with_a_budget(bench)
    result, now = bench.result, bench.run.progress
    assert now.share == pytest.approx(now.seconds / 3600, abs=0.01)
    assert bench.search_panel.live.bar.value == now.share == bench.run.progress.share
    assert bench.model is None and bench.next_button.description == "Next: use the best so far"
    assert f"{result.statuses['completed']} points completed" in bench.best_offer.words.value

    after(bench, bench.best_offer.accept)
    assert bench._tab == "Model" and bench.model is result.best_model and bench.explanation
    params = {name: value for name, value in result.best_params.items() if name != "learner"}
    with warnings.catch_warnings(action="ignore", category=nk.NbkitWarning):
        alone = nk.train(bench.train, "churn", learner="linear", params=params)
    assert bench.evaluation.scores == alone.evaluate(bench.test).scores and "stopped early" in bench.code
    assert not bench.best_offer.words.value + bench.search_panel.hint.value
    assert not bench.search_panel.resume_button.disabled
    after(bench, (bench.model_panel.decision.rule, "with the best f1"))
    assert bench.model.threshold == result.best_model.with_threshold(metric="f1").threshold
    after(bench, (bench.data_panel.drop_choice, ("age",)), bench.undo_offer.accept)
    assert bench.result is result and bench.model and not bench.best_offer.words.value


def test_the_best_so_far_replaces_no_model_unasked(bench):
    after(bench, bench.build_button)
    model = bench.model
    stop_with_a_budget(bench)
    assert bench.model is model and bench.best_offer.words.value
    after(bench, bench.best_offer.decline)
    assert bench.model is model and not bench.best_offer.words.value


@pytest.mark.parametrize("change", ["target", "table", "drop"])
def test_other_data_leaves_nothing_stale(bench, change):
    bench.search_panel.start()
    assert bench.wait(60) and bench.explanation
    panel = bench.data_panel
    control, label = {
        "target": (panel.target_choice, "monthly_charge"),
        "table": (panel.example, "diabetes"),
        "drop": (panel.drop_choice, ("age",)),
    }[change]
    control.label = label
    assert bench.wait(60)
    assert [bench.run, bench.result, bench.model, bench.evaluation, bench.explanation] == [None] * 5
    assert not any(word in bench.code for word in ("search", "model", "explain"))
    assert not any(
        picture.value for picture in [*bench.model_panel.pictures, bench.search_panel.plots.effect]
    )
    assert "Row" not in bench.explain_panel.report.value
    assert bench.search_panel.form.metric.value == ("logloss" if change == "drop" else "rmse")


def test_one_button_goes_from_a_file_to_a_model_whose_code_has_no_idle_line(opened, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    dated_table().to_csv("days.csv", index=False)
    bench = nk.workbench("days.csv")
    bench.build()  # Before the file has been read.
    opened(bench)
    assert bench._tab == "Model" and "by time" in bench.evaluation.holdout and bench.explanation
    lines = bench.code.splitlines()
    assert lines[2:7] == [
        "data = nk.load('days.csv')",
        "train, test = nk.split(data, 'sales')",
        "result = nk.search(train, 'sales')",
        "model = result.best_model",
        "evaluation = model.evaluate(test)",
    ]
    assert [line.split()[0] for line in lines[7:]] == ["explainer", "row", "explanation"]
    after(bench, (bench.model_panel.decision.ranges, True))
    after(bench, (bench.predict_panel.source, "days.csv"), bench.predict_panel.load_button)
    assert list(bench.predictions)[-3:] == ["prediction", "low", "high"] and bench.drift


def test_predict_recalls_the_options_that_the_training_table_needed(bench, churn):
    churn.fillna({"age": -200}).to_csv("coded.csv", index=False)
    data, predict = bench.data_panel, bench.predict_panel
    after(bench, (data.source, "coded.csv"), (data.options, "na_values=-200"), data.load_button)
    after(bench, bench.build_button, (predict.source, "coded.csv"), predict.load_button)
    assert "was read with na_values=-200" in predict.messages.value
    after(bench, (predict.options, "na_values=-200"), predict.load_button)
    assert "was read with" not in predict.messages.value and predict.errors == []


def test_each_tab_ends_in_the_next_step(opened, bench):
    empty = opened(nk.workbench())
    assert "Begin with a table" in empty.data_panel.preview.value and empty.next_button.disabled
    empty.tabs.selected_index = 4
    assert empty.next_button.description == "Next: load a table"
    visited = []
    for _ in range(6):
        after(bench, bench.next_button)
        visited.append(bench._tab)
    assert visited == ["Prepare", "Search", "Model", "Explain", "Predict", "Model"]
    assert bench.model_panel.sections.choice.value == "Save"


def test_nothing_is_built_until_a_doubtful_target_is_chosen(bench, churn):
    churn.iloc[:, ::-1].to_csv("ids_last.csv", index=False)
    data, positive = bench.data_panel, bench.search_panel.form.positive
    after(bench, (data.source, "ids_last.csv"), data.load_button, data.load_button)
    bench.build()
    assert bench.wait(60) and (bench.target, bench.run) == (None, None)
    assert bench.build_button.disabled and positive.layout.display == "none"
    bench.tabs.selected_index = 3
    assert bench.next_button.description == "Next: choose the target"
    after(bench, (data.target_choice, "churn"), data.load_button, bench.build_button)
    assert (bench.model.target, positive.label) == ("churn", "yes")


def test_a_model_outlasts_a_failed_search_and_a_later_one(bench):
    after(bench, bench.build_button)
    result, model, code = bench.result, bench.model, bench.code
    after(bench, (bench.search_panel.form.grid, "max_depth = -5"), bench.search_panel.start_button)
    assert bench.run.state == "failed" and (bench.result, bench.model, bench.code) == (result, model, code)
    after(bench, (bench.search_panel.form.grid, "max_depth = 1\nn_estimators = 2"), bench.build_button)
    assert bench.model is not model and "failed" not in bench.search_panel.live.troubles.value
    choice = bench.model_panel.search_choice
    after(bench, (choice, choice.options[1][0]))
    assert (bench.model, bench.code) == (model, code)


def test_advice_on_gap_codes_groups_and_costs_names_the_controls(opened, churn, bench):
    after(bench, bench.build_button)
    form = bench.model_panel.decision
    after(bench, (form.rule, "with the least cost"), (form.miss, "0"))
    assert bench.model_panel.errors == [
        "“Cost of a miss” and “Cost of a false alarm” must both be more than 0."
    ]

    other = opened(
        nk.workbench(
            churn.assign(age=churn["age"].mask(churn.index < 30, -999), half=churn.index % 2), "churn"
        )
    )
    data = other.data_panel
    assert "na_values=… in “Options”" in data.report.value
    after(other, (data.group_choice, "churn"))
    assert data.errors[0].startswith("“Group column” cannot be the target")
    after(other, (data.group_choice, "half"), other.build_button)
    assert other.search_panel.errors[0].endswith("Choose another “Group column”, or (none).")


def test_a_slip_in_a_decision_can_be_corrected_for_the_next_model(bench):
    panel, form = bench.model_panel, bench.model_panel.decision
    after(bench, bench.build_button, (form.probability, "30"), (form.rule, "of my own"), bench.build_button)
    assert "“Probability” takes" in panel.errors[0] and bench.model is None
    assert panel.sections.layout.display is None and panel.sections.choice.value == "Decide"
    after(bench, (form.probability, "0.3"))
    assert panel.errors == [] and bench.model.threshold == 0.3


@pytest.mark.parametrize("change", ["threshold", "calibration", "search", "undo"])
def test_another_model_of_the_same_rows_keeps_the_row_its_edit_and_the_file(bench, churn, change):
    churn.drop(columns="churn").to_csv("new.csv", index=False)
    explain, predict, form = bench.explain_panel, bench.predict_panel, bench.model_panel.decision
    after(bench, bench.build_button, (predict.source, "new.csv"), predict.load_button)
    row, before = bench.test.iloc[[7]].assign(monthly_charge=99.5), bench.model
    after(bench, (explain.row_name, str(row.index[0])), (explain.label, "yes"))
    after(bench, (explain.column, "monthly_charge"), (explain.new_value, "99.5"))
    changes = {
        "threshold": [(form.probability, "0.1"), (form.rule, "of my own")],
        "calibration": [(form.calibrate, True)],
        "search": [(bench.search_panel.form.learner, "linear"), bench.build_button],
        "undo": [(bench.data_panel.drop_choice, ("age",)), bench.undo_offer.accept],
    }
    after(bench, *changes[change])
    model = bench.model
    assert (model is before) == (change == "undo") and explain.errors == predict.errors == []
    assert explain.row.equals(row) and explain.row_name.value == str(row.index[0])
    shown = explain.column.value, explain.new_value.value, explain.label.label
    assert shown == ("monthly_charge", "99.5", "yes")
    assert bench.explanation.prediction == pytest.approx(model.predict_proba(row)["yes"].item())
    assert bench.predictions["prediction"].tolist() == model.predict(churn).tolist()
    chances = model.predict_proba(churn)["yes"].tolist()
    assert bench.predictions["probability_yes"].tolist() == pytest.approx(chances)


def test_a_model_of_other_rows_begins_with_no_edit_and_no_file(bench, churn):
    churn.drop(columns="churn").to_csv("new.csv", index=False)
    explain, predict = bench.explain_panel, bench.predict_panel
    after(bench, bench.build_button, (predict.source, "new.csv"), predict.load_button)
    after(bench, explain.next_button, (explain.column, "age"), (explain.new_value, "99"))
    after(bench, (bench.data_panel.held_out, "30"), bench.build_button)
    assert explain.row.equals(bench.test.iloc[[0]]) and bench.predictions is None


def test_undo_brings_back_what_changes_of_the_data_took(bench):
    after(bench, bench.build_button, (bench.model_panel.decision.rule, "with the best f1"))
    result, threshold, code = bench.result, bench.model.threshold, bench.code
    after(bench, (bench.data_panel.drop_choice, ("age",)), (bench.data_panel.example, "diabetes"))
    assert bench.model is None and "set aside" in bench.undo_offer.words.value
    after(bench, bench.undo_offer.accept)
    assert bench.result is result and (bench.model.threshold, bench.code) == (threshold, code)
    assert bench.data_panel.drop_choice.value == () and not bench.undo_offer.words.value
    assert not bench.search_panel.hint.value


def test_undo_brings_back_every_model_and_shows_the_one_that_was_chosen(bench):
    choice = bench.model_panel.search_choice
    after(bench, bench.build_button, (bench.search_panel.form.grid, "n_estimators = 2"), bench.build_button)
    after(bench, (choice, choice.options[1][0]))
    model, code, options = bench.model, bench.code, choice.options
    after(bench, (bench.data_panel.drop_choice, ("age",)), bench.undo_offer.accept)
    assert (bench.model, bench.code, choice.options) == (model, code, options)


@pytest.mark.parametrize("is_named", [True, False])
def test_another_workbench_offers_the_unfinished_search(opened, churn, held, monkeypatch, is_named):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    churn.to_csv("churn.csv", index=False)
    first = opened(nk.workbench("churn.csv"))
    data, form = first.data_panel, first.search_panel.form
    after(first, (data.target_choice, "plan"), (data.drop_choice, ("age",)), (data.held_out, "0.3"))
    after(first, (first.prepare_panel.outliers, "clip them"), (form.positive, "plus"), (form.metric, "f1"))
    after(first, (form.learner, "linear"), (form.grid, "C = 1, 2"), (form.folds, "2"))
    start(first)
    code = first.code
    first.close()
    held.set()

    second = opened(nk.workbench("churn.csv" if is_named else None))
    assert "&#39;plan&#39; in churn.csv" in second.resume_offer.words.value
    if is_named:
        assert (
            second.search_panel.form.grid.value == "C = 1, 2"
            and not second.search_panel.resume_button.disabled
        )
    after(second, second.resume_offer.accept)
    assert second.run.state == "finished" and second.code.startswith(code) and second.model
    assert not opened(nk.workbench()).resume_offer.words.value


@pytest.mark.parametrize("options", ["", "na_values='north'"])
def test_the_same_cell_offers_a_search_that_had_other_options_or_another_target(
    opened, churn, held, monkeypatch, options
):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    churn.to_csv("churn.csv", index=False)
    first = opened(nk.workbench("churn.csv", "churn"))
    data, form = first.data_panel, first.search_panel.form
    after(first, (data.options, options), data.load_button, (data.target_choice, "plan"))
    after(first, (form.learner, "linear"), (form.grid, "C = 1, 2"), (form.folds, "2"))
    start(first)
    code = first.code
    first.close()
    held.set()

    second = opened(nk.workbench("churn.csv", "churn"))
    assert second.target == "churn" and "&#39;plan&#39; in churn.csv" in second.resume_offer.words.value
    after(second, second.resume_offer.accept)
    assert second.run.state == "finished" and second.code.startswith(code)
    assert not second.resume_offer.words.value


def test_an_unfinished_search_keeps_no_secret_and_can_be_dismissed(opened, churn, held, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr(nk, "load", lambda *_, **__: churn, raising=False)
    first = opened(nk.workbench("https://ann:hunter2@example.invalid/a.csv"))
    start(first)
    [file] = Path(".nbkit/searches/unfinished").iterdir()
    panel = first.data_panel
    assert "hunter2" not in file.read_text() + first.code + panel.preview.value + panel.source.value
    assert panel.loaded.file.source == "https://ann:hunter2@example.invalid/a.csv"
    first.close()
    assert not opened(nk.workbench()).resume_offer.words.value
    second = opened(nk.workbench(churn))
    after(second, second.resume_offer.decline)
    assert not file.exists() and second.search_panel.resume_button.disabled


def test_another_target_stops_the_search_under_way(bench, held):
    run = start(bench)
    bench.data_panel.target_choice.label = "plan"
    assert bench.wait(60) and run.state == "stopped" and bench.result is None


def test_closing_mid_search_leaves_no_thread(opened, churn, held, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    before = set(threading.enumerate())
    bench = opened(nk.workbench(churn))
    run = start(bench)
    bench.close()
    assert run.state == "stopped"
    names = {each.name for each in set(threading.enumerate()) - before}
    assert not names & {"nbkit-panel", "nbkit-live"}
    # A fit that is cut short gets only a moment to end. It is still held, so only the close can have ended it.
    wait_until(lambda: not [each for each in set(threading.enumerate()) - before if "nbkit" in each.name])


def test_outside_a_notebook_a_search_shows_a_text_bar(churn, held, capsys, monkeypatch):
    monkeypatch.setattr("nbkit.ui.watching.in_notebook", held.set)  # Asked once the search has proved slow.
    nk.search(churn, "churn", {"max_depth": [1, 2, 3], "n_estimators": [5]}, cv=2, cluster="serial")
    assert "100%|" in capsys.readouterr().err
