"""The share that a search has done counts the trials that it has yet to draw, and the fits that follow them."""

from itertools import pairwise

import pytest
from scipy.stats import loguniform

import nbkit as nk
from nbkit.tuning.execution.runner import Runner
from nbkit.ui.watching import watch
from tests.tuning.support import classes


@pytest.fixture
def moments(monkeypatch):
    """The progress each time that an engine has answered."""
    seen, take = [], Runner._take

    def noting(self, event):
        take(self, event)
        seen.append(self.progress())

    monkeypatch.setattr(Runner, "_take", noting)
    return seen


def test_drawn_trials_count_before_they_are_drawn(moments):
    space = {"C": loguniform(0.01, 10)}
    options = {"learner": "linear", "trials": 40, "stopping": None, "cluster": "serial", "cv": 2}
    nk.search(classes(), "y", space, progress=False, **options)
    assert len(moments) > 4
    for now in moments:
        assert now.share == pytest.approx(now.statuses["completed"] / 40, abs=2 / 40)
    assert moments[-1].share == 1


def test_a_search_with_no_grid_is_done_only_after_its_last_fits(moments):
    nk.search(classes(), "y", cv=2, cluster="serial", progress=False)
    shares = [now.share for now in moments]
    assert all(later >= earlier for earlier, later in pairwise(shares))
    scored = next(now for now in moments if now.statuses == moments[-1].statuses)
    assert 0.3 < scored.share < 0.9
    assert shares[-2] < shares[-1] == 1


def test_the_text_bar_begins_at_the_share_that_is_done(monkeypatch, capsys):
    grid, options = {"C": [1, 2]}, {"learner": "linear", "cluster": "serial", "cv": 2}
    (run := nk.start_search(classes(), "y", grid, **options)).wait()
    answers = iter([False, True])
    monkeypatch.setattr(run, "wait", lambda seconds: next(answers))
    watch(run)
    assert capsys.readouterr().err.split()[0].startswith("100%")
