import json
import zipfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import fisher_exact

import nbkit as nk
from nbkit.data.columns.distributions import Distributions
from nbkit.data.columns.shifts import Share, judged, shifts

pytestmark = pytest.mark.filterwarnings("ignore::nbkit.errors.NbkitWarning")


def population(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.normal(40, 10, rows).round(),
            "income": random.lognormal(10, 1, rows),
            "loss": random.lognormal(7, 0.5, rows) * (random.random(rows) < 0.05),
            "score": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)).astype("float32"),
            "plan": random.choice(["basic", "plus", "pro", None], rows, p=[0.5, 0.3, 0.15, 0.05]),
            "town": pd.Series(random.zipf(1.6, rows)).map("t{}".format),
            "member": random.random(rows) < 0.3,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
        }
    )
    return table.assign(y=np.where(table["age"] + random.normal(0, 10, rows) > 45, "yes", "no"))


NEW = population(600, 1)


@pytest.fixture(scope="module")
def model():
    return nk.train(population(2000, 0), "y", params={"n_estimators": 30})


def test_fresh_samples_are_seldom_flagged(model):
    fresh, sizes = population(60_000, 2), [1, 10, 40, 200, 1000] * 20
    ends = np.cumsum(sizes)
    assert (
        sum(model.drift(fresh.iloc[end - size : end]).drifted for size, end in zip(sizes, ends, strict=True))
        <= 5
    )
    large = model.drift(fresh)
    assert (large.drifted, large.rows) == (False, 60_000)
    assert "random 50,000 rows" in large.notes[0]


@pytest.mark.parametrize(
    ("column", "change", "said"),
    [
        ("age", lambda age: age + 4, "mean 4"),
        ("plan", lambda plan: plan.mask(plan.index < 20, "gold"), "new categories: 'gold'"),
        ("plan", lambda plan: plan.replace("pro", "basic"), "0% are 'pro'"),
        ("income", lambda income: income / 1000, "another unit"),
        ("loss", lambda loss: loss * 100, "are above"),
        ("loss", lambda loss: loss / 100, "mean 0."),
        ("score", lambda score: score * np.nan, "100% are empty"),
        ("town", lambda town: None, "100% are empty"),
        ("town", lambda town: town.mask(town.index < 120, "elsewhere"), "are rare or new values"),
        ("member", lambda member: ~member, "'"),
        ("joined", lambda joined: pd.Timestamp(0), "below 2020-01"),
        ("income", lambda income: "ask", "100% are empty or unreadable"),
    ],
)
def test_a_change_is_flagged_by_name(model, column, change, said):
    drift = model.drift(NEW.assign(**{column: change(NEW[column])}))
    frame = drift.to_frame()
    assert list(frame) == ["distance", "drifted", "detail"]
    assert set(frame.index) == set(model.features)
    assert drift.columns == [column] == frame.index[:1].tolist()
    assert said in frame.loc[column, "detail"]
    assert f"{column}: " in repr(drift)


@pytest.mark.parametrize(
    ("trained", "new", "count"), [(600, 5, "5"), (600, 29, "29"), (20, 600, "20 in training")]
)
def test_too_few_rows_come_first_and_nothing_is_called_steady(trained, new, count):
    model = nk.train(population(trained, 0)[["age", "income", "y"]], "y", learner="linear")
    drift, lead = model.drift(NEW.head(new)), f"oo few rows ({count}) to show any but a gross change"
    assert repr(drift).startswith(f"Drift: t{lead}\nThe predictions cannot be judged: mean")
    html, ax = drift._repr_html_(), drift.plot()
    assert f'Drift</div><div class="nk-note">T{lead}<' in html
    assert html.count("cannot tell") == 2 and "steady" not in html and "held" not in html
    assert [each.get_text() for each in ax.get_legend().get_texts()] == ["cannot tell"]


def test_a_gross_change_shows_in_few_rows_and_thirty_are_judged(model):
    gross = model.drift(NEW.head(5).assign(age=500))
    assert gross.summary == "too few rows (5) to show any but a gross change; 1 of 8 columns moved even so"
    enough = model.drift(NEW.head(30))
    assert repr(enough).startswith("Drift: none of 8 columns moved in 30 rows\nThe predictions held")
    assert "steady" in enough._repr_html_()


def test_predictions_are_compared_with_the_model_s_own_and_not_with_the_target():
    weighted = nk.train(population(2000, 0), "y", params={"n_estimators": 10, "scale_pos_weight": 10})
    weighted = nk.load_model(weighted.save("m"))
    assert not weighted.drift(NEW).drifted
    older = NEW.assign(age=NEW["age"] + 10)
    moved = weighted.drift(older).predictions
    assert moved.drifted
    assert f"'yes' {weighted.predict_proba(older)['yes'].mean():.3g}" in moved.detail


@pytest.mark.parametrize(("share", "trees"), [(0.1, 10), (0.1, 100), (0.25, 30), (0.25, 100)])
def test_a_model_that_memorized_noise_sees_no_drift_in_fresh_rows(share, trees):
    random = np.random.default_rng(0)
    model = nk.train(
        random.normal(size=(2000, 8)), random.random(2000) < share, params={"n_estimators": trees}
    )
    assert not model.drift(random.normal(size=(5000, 8))).drifted


def test_how_a_file_was_typed_is_no_drift_and_nor_are_later_dates(model):
    NEW.to_csv("new.csv", index=False)
    expected = model.drift(NEW).to_frame()["distance"]
    numbered = NEW.assign(member=NEW["member"].astype(int))
    for rows in (pd.read_csv("new.csv", dtype=str), numbered, pl.from_pandas(NEW), dd.from_pandas(NEW, 3)):
        pd.testing.assert_series_equal(model.drift(rows).to_frame()["distance"], expected)
    later = model.drift(NEW.assign(joined=NEW["joined"] + pd.Timedelta(days=1000)))
    assert later.columns == []
    assert "later than training" in later.shifts["joined"].detail


def test_free_text_and_ids_raise_no_false_alarm():
    random = np.random.default_rng(0)
    words = random.choice([f"word{letter}" for letter in "abcdefghijklmnopqrst"], (3000, 6))
    texts = np.where(random.random(3000) < 0.1, "no comment at all", [" ".join(row) for row in words])
    table = pd.DataFrame({"text": texts, "id": [f"u{at}" for at in range(3000)]})
    known, new = Distributions.from_frame(table[:2000]), table[2000:]
    assert [each.drifted for each in shifts(known, new, 0.01)] == [False, False]
    assert [each.drifted for each in shifts(known, new.assign(text="no comment at all"), 0.01)] == [
        True,
        False,
    ]


@pytest.mark.parametrize("table", [(12, 40, 100, 1000), (3, 10, 0, 500), (150, 400, 500, 1000)])
def test_the_verdict_is_fisher_s(table):
    now, rows, then, trained = table
    cells = [[now, rows - now], [then, trained - then]]
    p = 2 * min(fisher_exact(cells, alternative=side).pvalue for side in ("less", "greater"))
    assert [judged([Share("x", *table)], p * factor).drifted for factor in (0.99, 1.01)] == [False, True]


def test_a_file_of_format_1_compares_its_columns():
    old = nk.load_model(Path(__file__).parent / "files/format-1-xgboost.nbkit")
    drift = old.drift(old.distributions.made_up_rows())
    assert drift.predictions is None
    assert list(drift.shifts) == old.features
    assert "train it again" in repr(drift)


def test_the_summary_of_predictions_holds_no_row(model):
    stored = json.loads(zipfile.ZipFile(model.save("m")).read("model.json"))["output_summary"]
    assert [np.size(each) for each in stored.values()] == [1, 2, 2]


def test_it_shows_itself_and_keeps_text_as_text():
    names = {"plan": "<b>$x$"}
    model = nk.train(NEW.rename(columns=names), "y", learner="linear")
    drift = model.drift(NEW.assign(plan="<i>").rename(columns=names))
    assert "&lt;b&gt;$x$" in drift._repr_html_()
    assert "<i>" not in drift._repr_html_()
    ax = drift.plot()
    assert [each.get_text() for each in ax.get_yticklabels()[:2]] == ["(predictions)", r"<b>\$x\$"]
    with pytest.raises(nk.NbkitError, match="lacks 1 column"):
        model.drift(NEW)


def test_check_takes_a_model(model):
    fresh = NEW.drop(columns="y").assign(other=1, age=NEW["age"] * 2)
    assert nk.check(fresh, model) is fresh
    broken = fresh.drop(columns="loss").astype({"income": object}).assign(score=np.nan)
    broken.loc[3, ["income", "plan"]] = "ask", "gold"
    with pytest.raises(nk.SchemaError) as error:
        nk.check(broken, model)
    found = {each.column: (each.problem.split(" (")[0], each.rows) for each in error.value.violations}
    assert found == {
        "loss": ("is missing", 0),
        "income": ("is not a number", 1),
        "score": ("is empty in every row, though training had values", 0),
        "plan": ("has categories that training never saw", 1),
    }


def test_check_allows_as_many_new_categories_as_chance_brings():
    model = nk.train(population(2000, 0), "y", learner="linear", prepare={"text": None, "keep": ["town"]})
    model.distributions = Distributions.from_frame(population(2000, 0)[model.features], keep_unique=True)
    assert not NEW["town"].isin(population(2000, 0)["town"]).all()
    nk.check(NEW, model)
    with pytest.raises(nk.SchemaError, match="'town': has categories"):
        nk.check(NEW.assign(town=NEW["town"].str.upper()), model)
