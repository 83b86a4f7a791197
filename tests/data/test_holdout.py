"""Rows are held out the way that new rows will arrive."""

import itertools
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score

import nbkit as nk
from nbkit.data.splitting.time_cuts import forward_folds
from nbkit.tuning.options import SearchOptions
from nbkit.tuning.plan import plan_search
from nbkit.tuning.sampling.grid import GridSampler

pytestmark = pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")
FEW_TREES = {"n_estimators": 30}


def drifting(name="day", days=600, per_day=2):
    """A level that wanders from day to day, which nothing in the table foretells."""
    random = np.random.default_rng(1)
    day = np.repeat(np.arange(days), per_day)
    columns = {
        name: pd.Timestamp("2021-03-01") + pd.to_timedelta(day, "D"),
        "x": random.normal(size=len(day)),
    }
    return pd.DataFrame(columns).assign(y=random.normal(size=days).cumsum()[day])


def patients(name="patient_id", count=150, visits=6):
    """Each has a random diagnosis, and a height by which a model can know them again."""
    random = np.random.default_rng(2)
    who = random.permutation(np.repeat(np.arange(count), visits))
    own = {"height": random.normal(170, 9, count)[who], "y": random.choice(["ill", "well"], count)[who]}
    return pd.DataFrame({name: who, "pulse": random.normal(size=len(who)), **own})


def copied(times=3):
    random = np.random.default_rng(3)
    rows = pd.DataFrame(random.normal(size=(300, 3)), columns=list("abc")).assign(
        y=random.choice(["u", "v"], 300)
    )
    return pd.concat([rows] * times, ignore_index=True)


def is_unchanged(table, target="y"):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Rows were held out")
        test = nk.split(table, target)[1]
    return test.index.equals(nk.split(table, target, time=False, groups=False)[1].index)


def folds_of(table, **options):
    return plan_search(table, "y", GridSampler([{"max_depth": 1}]), SearchOptions(**options))[0].plan.folds


def searched(table, metric, **options):
    return nk.search(table, "y", {"n_estimators": [30]}, metric=metric, cluster="serial", **options)


@pytest.mark.parametrize("form", ["sorted", "shuffled", "text", "zoned", "index", "epoch", "plain name"])
def test_a_wandering_level_is_split_by_time(form):
    table = drifting("d1" if form == "plain name" else "day")
    day = table.iloc[:, 0]
    table = {
        "shuffled": lambda: table.sample(frac=1, random_state=0),
        "plain name": lambda: table.sample(frac=1, random_state=0),
        "text": lambda: table.astype({"day": "str"}),
        "zoned": lambda: table.assign(day=day.dt.tz_localize("Asia/Tokyo")),
        "index": lambda: table.set_index("day").rename_axis(None),
        "epoch": lambda: table.drop(columns="day").assign(timestamp=day.astype("int64") // 10**6),
    }.get(form, lambda: table)()
    with pytest.warns(
        nk.NbkitWarning, match=r"by time.*RMSE is [\d.]+ on random rows, but [\d.]+ on .*time=False"
    ):
        train, test = nk.split(table, "y")
    assert sorted(test["x"]) == sorted(drifting()["x"][-240:])
    assert nk.train(train, "y", params=FEW_TREES).evaluate(test).scores["r2"] < 0.3
    assert searched(train, "r2").best_score < 0.3


@pytest.mark.parametrize("name", ["patient_id", "subject#", "user_no", "CustomerID", "device id", "patient"])
def test_alike_rows_of_an_id_are_split_by_group(name):
    table = patients(name)
    with pytest.warns(nk.NbkitWarning, match="by group.*on random rows, but .* on new ones.*groups=False"):
        train, test = nk.split(table, "y")
    assert not set(train[name]) & set(test[name])
    model = nk.train(train, "y", params=FEW_TREES)
    assert name not in model.features
    assert model.evaluate(test).scores["auc"] < 0.7
    assert searched(table, "auc").best_score < 0.65


@pytest.mark.parametrize("extra", [{}, {"id": np.arange(900)}, {"order_id": [f"n{n}" for n in range(900)]}])
def test_copies_stay_on_one_side_also_under_new_ids(extra):
    table = copied().assign(**extra)
    train, test = nk.split(table, "y")
    assert not set(train["a"]) & set(test["a"])
    assert searched(train, "auc").best_score < 0.62
    assert (
        nk.train(table, "y", validation=0.3, metric="auc", params=FEW_TREES).scores["validation-auc"] < 0.65
    )


def test_attributes_categories_and_equal_rows_by_chance_change_nothing():
    random, rows = np.random.default_rng(4), 2000
    days, kind, x = random.integers(0, 15_000, rows), random.integers(0, 30, rows), random.normal(size=rows)
    table = pd.DataFrame(
        {"x": x, "y": x + days / 3000 + random.normal(size=30)[kind] + random.normal(size=rows)}
    )
    date = pd.Timestamp("1960-01-01") + pd.to_timedelta(days, "D")
    for extra in (
        {"birth_date": date},
        {"d": date},
        {"shop": kind},
        {"region_id": kind},
        {"user_id": days % 300},
    ):
        assert is_unchanged(table.assign(**extra)), extra.keys()
    assert is_unchanged(table.assign(signup_date=date).sort_values("signup_date"))
    party = random.random(rows) < 0.5
    votes = pd.DataFrame((random.random((rows, 12)) < 0.08) ^ party[:, None]).assign(y=party)
    assert votes.duplicated().mean() > 0.5
    assert is_unchanged(votes)
    assert is_unchanged(pd.concat([table, table[:20]], ignore_index=True)), "too few to move a score"
    assert is_unchanged(nk.example("churn"), "churn")


def test_known_groups_over_time_are_split_by_time_and_keep_their_id():
    table = drifting(days=200, per_day=25).assign(user_id=np.arange(5000) % 25)
    train, test = nk.split(table.assign(y=table.y + 3 * table.user_id), "y")
    assert train["day"].max() < test["day"].min()
    assert "user_id" in nk.train(train, "y", params=FEW_TREES).features


def test_a_date_that_each_group_has_one_of_is_no_time():
    table = patients().assign(
        date=lambda t: pd.Timestamp("2020-01-01") + pd.to_timedelta(t.patient_id * 7 % 150, "D")
    )
    assert "by group ('patient_id')" in searched(table, "auc").holdout


def test_without_a_target_names_and_order_decide():
    assert nk.split(drifting())[1]["day"].min() == pd.Timestamp("2022-06-24")
    train, test = nk.split(patients())
    assert not set(train["patient_id"]) & set(test["patient_id"])


@given(st.lists(st.integers(0, 12), min_size=8, max_size=60), st.integers(2, 6), st.booleans(), st.randoms())
def test_folds_look_ahead_and_part_no_instant_or_group(days, folds, grouped, chance):
    times = np.array(days, float)
    members = np.array([day // 2 * 3 + chance.randrange(3) for day in days]) if grouped else None
    try:
        splits = list(forward_folds(times, members, folds, 0))
    except nk.NbkitError:
        assert len(set(days)) == 1 or (grouped and len(set(members[times <= sorted(set(days))[1]])) < 3)
        return
    assert len(splits) == min(folds, len(set(days)) - 1)
    for train, test in splits:
        assert times[train].max() < times[test].min()
        if grouped:
            assert not set(members[train]) & set(members[test])
        else:
            assert sorted([*train, *test]) == np.flatnonzero(times <= times[test].max()).tolist()
    assert all(not set(a[1]) & set(b[1]) for a, b in itertools.combinations(splits, 2))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("spans", [True, False])
def test_time_and_groups_together(lazy, spans):
    table = drifting(days=100, per_day=10).assign(
        who=np.arange(1000) % 40 if spans else np.arange(1000) // 50
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        parts = nk.split(dd.from_pandas(table, 3) if lazy else table, "y", time="day", groups="who")
    train, test = (part.compute() if lazy else part for part in parts)
    assert train["day"].max() < test["day"].min()
    assert not set(train["who"]) & set(test["who"])
    assert len(test) / (len(train) + len(test)) == pytest.approx(0.2, abs=0.02)
    lost = 1000 - len(train) - len(test)
    assert [str(each.message)[:17] for each in caught] == [f"Left out {lost} rows"] * spans
    assert bool(lost) == spans


def test_rows_without_a_time_are_trained_on():
    table = drifting().assign(day=lambda t: t.day.mask(t.index % 50 == 49))
    train, test = nk.split(table, "y", time="day")
    assert (train["day"].isna().sum(), test["day"].isna().sum()) == (24, 0)


EDITS = {
    "as it is": lambda part: part,
    "cleaned": lambda part: nk.clean(part, target="y"),
    "column dropped": lambda part: part.drop(columns="home"),
    "filtered": lambda part: part.drop(columns="home").query("pulse > -1").sample(frac=1, random_state=0),
    "renumbered": lambda part: part.drop(columns="home").reset_index(drop=True),
    "stored": lambda part: nk.Workspace().datasets.add("part", part.drop(columns="home")).load(),
    "through parquet": lambda part: (part.to_parquet("p"), pd.read_parquet("p"))[1],
}


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_what_split_was_told_carries_over(edit, as_array):
    table = patients("home")
    train = EDITS[edit](nk.split(table, "y", groups=table["home"].to_numpy() if as_array else "home")[0])
    heights = train["height"].to_numpy()
    plan = folds_of(train, nested=2, cv=3)
    assert len(plan.splits) == 2 + 3 * 3
    assert not any(set(heights[a]) & set(heights[b]) for a, b in plan.splits)
    assert "by group" in nk.train(train, "y", validation=0.2, params=FEW_TREES).holdout


def test_a_dropped_time_still_orders_the_folds_and_a_lost_one_is_named():
    table = drifting().sample(frac=1, random_state=0).reset_index(drop=True)
    train = nk.split(table, "y", time="day")[0]
    days, bare = train["day"].to_numpy(), train.drop(columns="day")
    assert all(days[a].max() < days[b].min() for a, b in folds_of(bare).splits)
    with pytest.warns(nk.NbkitWarning, match="split by time.*no longer be matched"):
        folds_of(bare[::-1].reset_index(drop=True))


@pytest.mark.parametrize(
    ("table", "off"), [(drifting(), "time"), (patients(), "groups"), (copied(), "groups")]
)
def test_false_switches_each_off_and_carries_over(table, off):
    train, _ = nk.split(table, "y", **{off: False})
    plain = folds_of(train, time=False, groups=False)
    assert plain.line == "The folds were held out at random."
    assert [b.tolist() for _, b in folds_of(train).splits] == [b.tolist() for _, b in plain.splits]
    assert folds_of(nk.split(table, "y")[0], **{off: False}).line == plain.line


def test_fewer_groups_give_fewer_folds_with_a_note():
    train, _ = nk.split(patients("site", count=4, visits=50).assign(y=np.arange(200) % 2), "y", groups="site")
    result = searched(train, "auc")
    assert (result.fold_count, result.notes) == (
        3,
        ["The rows have only 3 groups, so there are 3 folds in place of 5."],
    )


@pytest.mark.parametrize("dated", [True, False])
def test_a_time_splitter_gets_its_rows_in_order(dated):
    table = drifting(per_day=1) if dated else drifting(per_day=1).drop(columns="day")
    train, _ = nk.split(table, "y")
    options = {"learner": Ridge(), "prepare": {"scale": False}, "cv": TimeSeriesSplit(3), "metric": "mae"}
    score = nk.search(train[["x", "y"]], "y", {"alpha": [1]}, **options).best_score
    rows = train.sort_index()
    assert score == pytest.approx(
        -cross_val_score(
            Ridge(), rows[["x"]], rows.y, cv=options["cv"], scoring="neg_mean_absolute_error"
        ).mean()
    )


def test_the_users_splitter_is_respected_and_given_the_groups():
    train, _ = nk.split(patients(), "y")
    expected = [test.tolist() for _, test in KFold(3).split(train)]
    assert [test.tolist() for _, test in folds_of(train, cv=KFold(3)).splits] == expected
    result = searched(train, "auc", cv=KFold(3))
    assert "your KFold" in result.holdout and "may flatter" in result.notes[0]
    who = train["patient_id"].to_numpy()
    assert not any(set(who[a]) & set(who[b]) for a, b in folds_of(train, cv=GroupKFold(3)).splits)


def test_the_task_is_that_of_the_whole_table():
    table = pd.DataFrame({"x": np.arange(150) / 7, "y": [20, 30, *np.arange(148) % 9]})
    parts = [nk.split(table, "y", seed=seed)[0] for seed in range(16)]
    assert {part["y"].nunique() for part in parts} > {11}
    assert {nk.train(part, "y", params={"n_estimators": 1}).task for part in parts} == {"regression"}
    assert {nk.train(part.assign(y=part.y % 2), "y", params={"n_estimators": 1}).task for part in parts} == {
        "classification"
    }


@pytest.mark.parametrize("table", [drifting(), patients(), copied()], ids=["time", "groups", "copies"])
def test_a_lazy_table_is_held_out_alike_and_profiles_flag_it(table):
    data, column = dd.from_pandas(table, 4), table.columns[0]
    with pytest.warns(nk.NbkitWarning, match="To undo it") as caught:
        train, test = nk.split(data, "y")
    how = str(caught[0].message).removeprefix("Rows were ").partition(".")[0]
    assert not set(train[column].compute()) & set(test[column].compute())
    assert len(train) + len(test) == len(table)
    model = nk.train(train, "y", validation=0.2, params=FEW_TREES)
    evaluation = model.evaluate(test)
    assert all(
        how in line for line in (model.holdout, evaluation.holdout, searched(train.compute(), None).holdout)
    )
    assert not any("training" in note for note in evaluation.notes)
    assert evaluation.holdout.endswith("=False to split.") and model.holdout.endswith("=False.")
    eager, lazy = ({flag.kind for flag in nk.profile(each, "y").flags} for each in (table, data))
    assert eager == lazy and len(eager & {"time", "groups", "copies"}) == 1


def test_every_score_says_how_its_rows_were_held_out():
    train, test = nk.split(drifting(), "y", time="day")
    result = searched(train, "rmse")
    model = nk.load_model(nk.train(train, "y", validation=0.2, params=FEW_TREES).save("model"))
    experiment = nk.experiment({"t": (drifting(), "y")}, {"n_estimators": [3]}, time="day", cluster="serial")
    for shown in (result, model, model.evaluate(test), experiment):
        assert "held out by time ('day')" in repr(shown)
        assert "held out by time (&#39;day&#39;)" in shown._repr_html_()
    assert "No rows were held out" in repr(result.best_model)
    assert "training rows" in model.evaluate(train).holdout
    assert "as you gave them" in model.evaluate(drifting()).holdout


@pytest.mark.parametrize("lazy", [False, True])
def test_evaluate_sees_rows_of_the_training_period_or_groups(lazy):
    def notes(table, seen, scored):
        wrap = (lambda rows: dd.from_pandas(rows, 2)) if lazy else (lambda rows: rows)
        path = nk.train(wrap(table[seen]), "y", params=FEW_TREES).save("model")
        return [
            note
            for note in nk.load_model(path).evaluate(wrap(table[scored])).notes
            if "in" in note and "By " not in note
        ]

    dated, grouped = drifting(), patients()
    assert notes(dated, dated.index < 900, dated.index >= 900) == []
    assert notes(dated, dated.index < 900, dated.index >= 800)[0].startswith(
        "100 of these 400 rows lie inside"
    )
    assert notes(grouped, grouped.patient_id < 120, grouped.patient_id >= 120) == []
    assert notes(grouped, grouped.index < 700, grouped.index >= 700)[0].startswith("About 100% of the groups")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "dya"}, "Did you mean 'day'"),
        ({"time": "note"}, "must hold dates, numbers"),
        ({"time": "same"}, "fewer than two times"),
        ({"time": True}, "not True"),
        ({"time": [1, 2]}, "name of one column"),
        ({"groups": "y"}, "cannot be the target"),
        ({"time": "day", "groups": "same"}, "No group can be scored"),
    ],
)
def test_bad_arguments_are_named(options, message):
    table = drifting().assign(note="soon", same=1)
    for call in (
        nk.split,
        lambda *a, **k: nk.train(*a, validation=0.2, **k),
        lambda t, y, **k: searched(t, None, **k),
    ):
        with pytest.raises(nk.NbkitError, match=message):
            call(table, "y", **options)


@pytest.mark.parametrize(
    ("file", "target", "drop", "column"),
    [
        ("parkinsons.tsv", "total_UPDRS", ["motor_UPDRS"], "subject#"),
        ("store_sales.csv", "Weekly_Sales", [], "Date"),
        ("day.csv", "cnt", ["casual", "registered"], "dteday"),
        ("AirQualityUCI.csv", "C6H6(GT)", [], "Date"),
    ],
)
def test_real_tables_with_structure(tables, file, target, drop, column):
    train, test = nk.split(nk.load(tables / file).drop(columns=drop), target)
    assert not set(train[column]) & set(test[column])
    assert column == "subject#" or train[column].max() < test[column].min()


def test_real_tables_without_structure(tables, adult):
    targets = {
        "bank.csv": "y",
        "housing.csv": "median_house_value",
        "vote.arff": "Class",
        "letter.csv": "letter",
    }
    targets |= {"penguins_raw.csv": "Species", "salaries.csv": "current_annual_salary"}
    assert is_unchanged(adult, "income")
    assert [
        file for file, target in targets.items() if not is_unchanged(nk.load(tables / file), target)
    ] == []


@pytest.mark.parametrize("convert", [str, pd.Timestamp])
@pytest.mark.parametrize("zoned_rows", [slice(0, None, 2), slice(-1, None)], ids=["half", "last"])
def test_split_and_profile_name_a_column_of_times_with_and_without_a_zone(convert, zoned_rows):
    cells = [f"{day:%Y-%m-%d} 10:00" for day in pd.date_range("2024-01-01", periods=100)]
    cells[zoned_rows] = [f"{cell}+02:00" for cell in cells[zoned_rows]]
    table = pd.DataFrame({"sold_at": list(map(convert, cells)), "y": np.sin(np.arange(100))})
    for call in (nk.profile, nk.split, lambda *given: nk.split(*given, time="sold_at")):
        with pytest.raises(nk.NbkitError, match="'sold_at' mixes times that have a time zone"):
            call(table, "y")
    assert len(nk.split(table, "y", time=False)[1]) == 20
