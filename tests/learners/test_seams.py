"""A learner and a sampler from outside the package get all that `search` and `train` do."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score

import nbkit as nk
from nbkit.learners import registry
from nbkit.tuning.sampling.sampler import NOT_YET, Sampler
from tests.learners.toy import Descending, Descent, Shrinking
from tests.tuning.support import numbers

DATA = numbers()


def search(sampler=None, **options):
    return nk.search(
        DATA,
        "y",
        sampler or Shrinking(),
        **{"learner": Descent(), "cv": KFold(3), "cluster": "serial"} | options,
    )


def test_a_search_stops_shares_and_saves(monkeypatch):
    started, start = [], Descending.__init__
    monkeypatch.setattr(Descending, "__init__", lambda *a: (started.append(a[1]), start(*a))[1])
    result = search()
    table = result.to_frame()
    assert sorted(started) == sorted([*table["rate"].unique()] * 3), "one fit for each rate and fold"
    first_stopped = table.index[table["status"] == "stopped"][0] // 2
    assert len(table) == 2 * (first_stopped + 2), "the sampler was one trial ahead when it heard of it"
    assert table.iloc[-1][["status", "steps"]].tolist() == ["stopped", 20]
    exact = cross_val_score(
        LinearRegression(), DATA.drop(columns="y"), DATA.y, cv=3, scoring="neg_root_mean_squared_error"
    )
    assert result.best_score == pytest.approx(-exact.mean(), rel=0.01)

    path = result.best_model.save("model")
    with pytest.raises(nk.NbkitError, match="'descent' is registered. Register it first"):
        nk.load_model(path)
    monkeypatch.setattr(registry, "LEARNERS", dict(registry.LEARNERS))
    registry.register(Descent())
    pd.testing.assert_series_equal(nk.load_model(path).predict(DATA), result.best_model.predict(DATA))
    assert (
        nk.train(DATA, "y", learner="descent", params=result.best_params).save("b").read_bytes()
        == path.read_bytes()
    )


def test_the_table_is_the_same_on_engines_and_from_the_journal(local_cluster):
    here = search(resume=False).to_frame()
    pd.testing.assert_frame_equal(search(cluster=local_cluster, resume=False).to_frame(), here)
    journals = sorted(Path(".nbkit").rglob("*.jsonl"))
    pd.testing.assert_frame_equal(search().to_frame(), here)
    assert sorted(Path(".nbkit").rglob("*.jsonl")) == journals


def test_each_outer_fold_has_a_sampler_of_its_own():
    sampler = Shrinking()
    result = search(sampler, nested=2)
    assert result.nested_score == pytest.approx(search().best_score, rel=0.02)
    assert sampler.asked == 0


def test_a_sampler_hears_losses_in_the_order_of_its_trials():
    class Listening(Shrinking):
        def tell(self, trial):
            heard.extend(trial)
            super().tell(trial)

    heard = []
    table = search(Listening(), metric="r2").to_frame()[: len(heard)]
    assert len(heard) >= 4
    assert [(each.point["rate"], -each.loss) for each in heard] == list(
        zip(table["rate"], table["score"], strict=True)
    )


@pytest.mark.parametrize("answers", [[None], [NOT_YET], [[{"rate": 0.1}], NOT_YET, NOT_YET]])
def test_a_sampler_that_would_wait_for_ever_is_an_error(answers):
    class Stuck(Sampler):
        def __init__(self):
            self.answers = list(answers)

        def ask(self):
            return self.answers.pop(0)

    with pytest.raises(nk.NbkitError, match="Stuck proposes no point"):
        search(Stuck())


def test_training_stops_early_and_keeps_the_best_round():
    options = {"learner": Descent(), "validation": DATA.assign(y=DATA.y / 2)}
    model = nk.train(DATA, "y", early_stopping=3, **options)
    shorter = nk.train(DATA, "y", params={"steps": model.best_round}, **options)
    assert len(model.curves) == model.best_round + 3 < 50
    np.testing.assert_array_equal(model.outputs(DATA), shorter.outputs(DATA))
    with pytest.raises(nk.NbkitError, match="keeps no checkpoints"):
        nk.train(DATA, "y", checkpoint="kept", **options)
