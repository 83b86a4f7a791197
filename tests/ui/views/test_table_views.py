"""How profiles, schemas and preparers show themselves."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import nbkit as nk
from nbkit.ui.html import data_table
from nbkit.ui.plots import png
from nbkit.ui.views.data.preparer import before_and_after

HOSTILE = r"<script>$\bad{$"


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            HOSTILE: [HOSTILE, "b"] * 20,
            0: np.arange(40) / 3,
            "count": [1, 2, 3, 4] * 10,
            "when": pd.date_range("2024-01-01", periods=40),
            "flag": [True, None, False, True] * 10,
            "same": 7,
            "void": None,
        }
    )


def test_users_text_stays_text(table):
    table.attrs["load_notes"] = [f"Skipped {HOSTILE}"]
    report = nk.profile(table, HOSTILE)
    for result in (report, report[HOSTILE], nk.Schema.infer(table), nk.Preparer().fit(table)):
        assert "<script" not in result._repr_html_()
        assert "&lt;script&gt;" in result._repr_html_()
    assert "Skipped &lt;script" in report._repr_html_()
    assert f"Skipped {HOSTILE}" in repr(report)


@pytest.mark.parametrize("target", [None, HOSTILE, 0])
def test_the_overview_draws_relations_or_gaps(table, target):
    report, ax = nk.profile(table, target), Figure().subplots()
    assert report.plot(ax) is ax
    expected = sorted(table.isna().mean(), reverse=True) if target is None else report.relations.tolist()
    assert [patch.get_width() for patch in ax.patches] == expected
    assert png(ax.figure).startswith(b"\x89PNG")


def test_every_column_draws_all_its_rows(table):
    report = nk.profile(table)
    for name, column in table.items():
        ax = report.plot(Figure().subplots(), column=name)
        upright = report[name].histogram is not None
        assert sum(bar.get_height() if upright else bar.get_width() for bar in ax.patches) == column.count()
        assert report[name].kind in report[name]._repr_html_()
        assert report[name].kind in repr(report[name])


def test_a_wide_profile_stays_small_and_leads_with_what_matters():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 500))).add_prefix("c")
    report = nk.profile(wide.assign(y=wide["c444"] * 2), "y")
    shown, folded = report._repr_html_().split("<details>")
    assert shown.count("<svg") == 30
    assert ">c444</b>" in shown
    assert "471 more columns" in folded
    assert len(shown + folded) < 100_000
    assert len(repr(report).splitlines()) < 70


def test_a_notebook_shows_the_preparers_report(table):
    assert "Not fitted" in nk.Preparer()._repr_mimebundle_()["text/html"]
    assert "dropped: constant" in nk.Preparer().fit(table)._repr_mimebundle_()["text/html"]


def test_a_preview_does_not_round():
    rows = pd.DataFrame({"a": [1889.5, 1234567.25, None], "b": np.float32([0.1, 2, 3]), 7: [2**60, 1, 2]})
    cells = re.findall("<td.*?>(.*?)</td>", data_table(rows))
    assert cells == ["1889.5", "0.1", f"{2**60:,}", "1,234,567.25", "2", "1", "", "3", "2"]


@pytest.mark.parametrize("scale", [False, True])
def test_before_and_after_share_their_bins(scale):
    rows = pd.DataFrame({"x": [*np.random.default_rng(0).normal(50, 5, 200), 500, None]})
    preparer = nk.Preparer(outliers="clip", impute="median", scale=scale).fit(rows)
    before, after = (ax.patches[0].get_data() for ax in before_and_after(preparer, rows["x"]).axes)
    prepared = preparer.transform(rows)["x"]
    assert before.values.tolist() == np.histogram(rows["x"].dropna(), 40)[0].tolist()
    assert after.values.tolist() == np.histogram(prepared, after.edges + np.r_[-1e-5, [0] * 40])[0].tolist()
    assert (after.values != before.values).sum() <= 3  # The outlier's two bins, and the median's.
    assert (after.edges.tolist() == before.edges.tolist()) != scale
