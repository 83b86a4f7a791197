import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xgboost

import nbkit as nk
from nbkit.learners.xgboost.boosting import Boosting

PARAMS = {"n_estimators": 30, "max_depth": 2, "learning_rate": 0.1}


def interrupted(monkeypatch, rows, after=15, **options):
    """Run `train` until Ctrl-C comes after some rounds, and return the checkpoint that it leaves."""
    step = Boosting.advance

    def step_or_stop(self):
        if self.rounds == after:
            raise KeyboardInterrupt
        step(self)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            "nbkit.models.training.checkpoints._SECONDS", np.inf
        )  # Only rounds decide, on any machine.
        patch.setattr(Boosting, "advance", step_or_stop)
        nk.train(rows, "y", **{"params": PARAMS, "checkpoint": "kept", **options})
    (file,) = Path("kept").glob("nbkit-checkpoint-*/checkpoint.zip")
    return file


def test_a_killed_process_is_resumed_by_another(make_table):
    rows = make_table()
    rows.to_parquet("rows.parquet")
    script = f"""
import os, signal, sys, pandas, nbkit, nbkit.models.training.checkpoints

nbkit.models.training.checkpoints._SECONDS = float("inf")

class KillsAtRound15:
    def write(self, text):
        if text.startswith("[15]"):
            os.kill(os.getpid(), signal.SIGKILL)

    def flush(self):
        pass

sys.stdout = KillsAtRound15()
nbkit.train(pandas.read_parquet("rows.parquet"), "y", params={PARAMS}, checkpoint="kept", verbose=True)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    resumed, unbroken = (nk.train(rows, "y", params=PARAMS, checkpoint=folder) for folder in ("kept", None))
    assert "Resumed from a checkpoint after 10 rounds" in repr(resumed)
    assert resumed.save("a").read_bytes() == unbroken.save("b").read_bytes()
    assert list(Path("kept").iterdir()) == []


@pytest.mark.parametrize(
    "params", [PARAMS | {"learning_rate": 0.9}, {"booster": "gblinear", "n_estimators": 30}]
)
def test_a_resumed_run_keeps_its_curves_and_its_best_round(make_table, monkeypatch, capsys, params):
    rows, options = make_table(), {"params": params, "validation": 0.3, "early_stopping": 16}
    interrupted(monkeypatch, rows, **options)
    resumed = nk.train(rows, "y", checkpoint="kept", verbose=True, threads=2, **options)
    unbroken = nk.train(rows, "y", **options)
    assert capsys.readouterr().out.startswith("[10]")
    assert resumed.best_round == unbroken.best_round
    np.testing.assert_allclose(resumed.curves, unbroken.curves, rtol=1e-6)
    np.testing.assert_allclose(resumed.outputs(rows), unbroken.outputs(rows), rtol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"data": lambda rows: rows.assign(x=rows["x"].mask(rows.index == 7, 0))},
        {"data": lambda rows: rows.assign(y=rows["y"].to_numpy()[::-1])},
        {"data": lambda rows: rows.replace({"plan": {"b": "c"}})},
        {"params": PARAMS | {"max_depth": 3}},
        {"seed": 1},
        {"positive": "no"},
        {"validation": 0.2},
        {"metric": "auc"},
        {"prepare": {"scale": True}},
        {"sample_weight": np.linspace(1, 2, 300)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_other_data_or_settings_start_afresh_and_leave_the_checkpoint(make_table, monkeypatch, change):
    rows, options = make_table(), {"params": PARAMS, **change}
    file = interrupted(monkeypatch, rows)
    before, rows = file.read_bytes(), options.pop("data", lambda same: same)(rows)
    with pytest.warns(nk.NbkitWarning, match="other data or settings"):
        model = nk.train(rows, "y", checkpoint="kept", **options)
    assert model.notes == []
    np.testing.assert_array_equal(model.outputs(rows), nk.train(rows, "y", **options).outputs(rows))
    assert file.read_bytes() == before


def test_clean_up_removes_only_its_own_files(make_table, monkeypatch):
    rows = make_table()
    file = interrupted(monkeypatch, rows)
    theirs = {Path("kept/checkpoint.zip"), Path("kept/xgboost-checkpoint.3"), file.with_name("notes.txt")}
    for path in [*theirs, file.with_name(".0123456789abcdef.partial")]:
        path.write_text("text")
    assert nk.train(rows, "y", params=PARAMS, checkpoint="kept").notes
    assert {path for path in Path("kept").rglob("*") if path.is_file()} == theirs


def test_a_damaged_checkpoint_is_not_used(make_table, monkeypatch):
    rows = make_table()
    file = interrupted(monkeypatch, rows)
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.warns(nk.NbkitWarning, match="starts from the first round.*truncated"):
        model = nk.train(rows, "y", params=PARAMS, checkpoint="kept")
    assert (len(model.curves), model.notes) == (30, [])


def test_a_file_is_no_checkpoint_folder(make_table):
    Path("taken").write_text("mine")
    with pytest.raises(nk.NbkitError, match="Cannot keep checkpoints in the folder taken"):
        nk.train(make_table(), "y", checkpoint="taken")
    assert Path("taken").read_text() == "mine"


def test_a_checkpoint_of_a_newer_xgboost_is_not_used(make_table, monkeypatch):
    rows = make_table()
    interrupted(monkeypatch, rows)
    monkeypatch.setattr(xgboost, "__version__", "3.1.0")
    with pytest.warns(nk.NbkitWarning, match="starts from the first round.*needs XGBoost"):
        assert nk.train(rows, "y", params=PARAMS, checkpoint="kept").notes == []


def test_a_changed_metric_function_starts_afresh(make_table, monkeypatch):
    def scaled(factor):
        return nk.metric(lambda actual, predicted: factor * np.mean(actual != predicted), maximize=False)

    rows = make_table()
    interrupted(monkeypatch, rows, metric=scaled(1))
    with pytest.warns(nk.NbkitWarning, match="other data or settings"):
        assert nk.train(rows, "y", params=PARAMS, checkpoint="kept", metric=scaled(2)).notes == []
    assert nk.train(rows, "y", params=PARAMS, checkpoint="kept", metric=scaled(1)).notes
