"""The panels together, without a kernel."""

import threading
import time

import pytest

import nbkit as nk
from nbkit.tuning.execution.worker import Worker
from tests.support import wait_until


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
    assert bench.model is None and "stopped early" in bench.code
    held.set()
    bench.search_panel.resume()
    assert bench.wait(60) and bench.run.state == "finished" and "stopped early" not in bench.code
    assert "prepare={'impute': 0}" in bench.code

    monkeypatch.setenv("NBKIT_HOME", "no-journal")
    again = rerun(bench, data=churn)
    assert again["result"].to_frame().equals(bench.result.to_frame())
    assert again["evaluation"].scores == bench.evaluation.scores
    assert again["explanation"].to_frame().equals(bench.explanation.to_frame())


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
    assert not any(picture.value for picture in [*bench.model_panel.pictures, bench.search_panel.effect])
    assert "Row" not in bench.explain_panel.report.value
    assert bench.search_panel.form.metric.value == ("logloss" if change == "drop" else "rmse")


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
