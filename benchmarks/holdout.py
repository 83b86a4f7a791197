"""How often `split` tells dependent rows from independent ones, and what deciding costs.

Tables of 300 to 20,000 rows are simulated, with three to ten features, a target of numbers or of two classes, and
one more column: a date or an id.

- Independent: the date is an attribute (birth, sign-up, or a name that says nothing) that may have a smooth
  effect, or an event's time with none. The id is drawn at random, or names a few categories with an effect.
- Leaking: the target follows a random walk, shifts in level, has a trend or drifting weights; or rows share an
  effect of their group, or are copies. Only tables are kept on which XGBoost's RMSE or log-loss on the truly new
  rows is at least a fifth above that on random rows.

``python -m benchmarks.holdout [first seed]``. The settings were chosen on seeds from 1,000; the default is 0.
"""

import itertools
import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd

import nbkit as nk
from benchmarks.common import best_seconds
from nbkit.data.splitting.holdout import settle_holdout

TABLES = 200
EVENTS = ["date", "order_date", "timestamp", "day", "observed_at", "created"]
ATTRIBUTES = ["birth_date", "signup_date", "dob", "date_a", "licence_date", "start_date", "last_renewal"]
IDS = ["patient_id", "subject#", "user_no", "CustomerID", "device_id", "account_number"]


def base(random: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Features, and a signal of deviation 1."""
    rows, width = int(np.exp(random.uniform(np.log(300), np.log(20_000)))), random.integers(3, 11)
    X = pd.DataFrame(random.normal(size=(rows, width))).add_prefix("x")
    signal = X.to_numpy() @ random.normal(size=width) + random.uniform(0, 2) * (
        X.x0 * X.x1 + np.sin(2 * X.x2)
    )
    X["kind"] = random.choice(list("abcd"), rows)
    return X, standard(signal + (X["kind"] == "a"))


def standard(values: np.ndarray) -> np.ndarray:
    return np.asarray((values - values.mean()) / values.std())


def finished(random: np.random.Generator, X: pd.DataFrame, signal: np.ndarray) -> pd.DataFrame:
    y = signal + random.uniform(0.2, 1) * random.normal(size=len(X))
    return X.assign(
        y=np.where(y > np.quantile(y, random.uniform(0.5, 0.8)), "yes", "no") if random.random() < 0.4 else y
    )


def dates(random: np.random.Generator, rows: int) -> tuple[np.ndarray, pd.DatetimeIndex]:
    """Days in order, as numbers and as dates."""
    days = np.sort(random.integers(0, random.choice([100, 700, 15_000]), rows))
    return days, pd.Timestamp("1980-01-01") + pd.to_timedelta(days, "D")


def independent(random: np.random.Generator) -> tuple[str, pd.DataFrame]:
    X, signal = base(random)
    kind = random.choice(["attribute date", "attribute date", "idle event date", "random id", "category id"])
    if kind.endswith("date"):
        days, X[random.choice(EVENTS if kind.startswith("idle") else ATTRIBUTES)] = dates(random, len(X))
        t = days / days.max()
        shape = [t, (t - 0.4) ** 2, np.sin(6 * t), np.log(t + 0.05)][random.integers(4)]
        signal = signal + standard(shape) * random.choice([0, 0.5, 1.5]) * (kind == "attribute date")
    elif kind == "random id":
        X[random.choice(IDS)] = random.integers(0, max(len(X) // random.choice([2, 5, 30]), 25), len(X))
    else:
        X[random.choice(["region_id", "plan_id", "branch_no"])] = ids = random.integers(
            0, random.integers(3, 13), len(X)
        )
        signal = signal + random.normal(size=13)[ids]
    table = finished(random, X, signal)
    return kind, table if kind.startswith("idle") else table.sample(frac=1, random_state=0)


def leaking(random: np.random.Generator) -> tuple[str, pd.DataFrame, dict]:
    """A table, and the arguments that hold out its truly new rows."""
    X, signal = base(random)
    kind, size = (
        random.choice(["walk", "levels", "trend", "drift", "groups", "groups", "copies"]),
        random.uniform(0.5, 3),
    )
    if kind == "copies":
        table = finished(random, X, signal)[: len(X) // 2]
        copies = table.sample(frac=random.uniform(0.5, 2), replace=True, random_state=0)
        table = pd.concat([table, copies])
        return kind, table.reset_index(drop=True), {"groups": table.index.to_numpy()}
    if kind == "groups":
        count, name = max(len(X) // random.choice([3, 8, 40, 150]), 20), random.choice(IDS)
        ids = random.integers(0, count, len(X))
        X[name], X["trait"] = random.choice([1, 7]) * ids, random.normal(size=count)[ids]
        return kind, finished(random, X, signal + size * random.normal(size=count)[ids]), {"groups": name}
    days, X[name := random.choice(EVENTS)] = dates(random, len(X))
    t = days / days.max()
    effects = {
        "walk": random.normal(size=days.max() + 1).cumsum()[days],
        "levels": random.normal(size=13)[(12 * t).astype(int)],
        "trend": t ** random.uniform(1, 3),
        "drift": X.x0 * np.cos(random.uniform(2, 8) * t),
    }
    table = finished(random, X, signal + size * standard(effects[kind]))
    return kind, table.sample(frac=1, random_state=0) if random.random() < 0.5 else table, {"time": name}


def flattery(table: pd.DataFrame, truth: dict) -> float:
    errors = []
    for how in ({"time": False, "groups": False}, truth):
        train, test = nk.split(table, "y", **how)
        scores = nk.train(train, "y", params={"max_depth": 5, "learning_rate": 0.1}).evaluate(test).scores
        errors.append(scores.get("logloss", scores.get("rmse")))
    return errors[1] / errors[0]


def changes(table: pd.DataFrame) -> bool:
    return not nk.split(table, "y")[1].index.equals(nk.split(table, "y", time=False, groups=False)[1].index)


def rates(first: int) -> None:
    def show(title: str, results: list[tuple[str, bool]]) -> None:
        every, changed = Counter(kind for kind, _ in results), Counter(kind for kind, hit in results if hit)
        kinds = ", ".join(f"{kind} {changed[kind]}/{count}" for kind, count in sorted(every.items()))
        print(f"{title}: {changed.total()} of {len(results)} change their split ({kinds})", flush=True)

    randoms = map(np.random.default_rng, itertools.count(first))
    show(
        "independent",
        [(kind, changes(table)) for kind, table in map(independent, itertools.islice(randoms, TABLES))],
    )
    real = (
        (kind, changes(table))
        for kind, table, truth in map(leaking, randoms)
        if flattery(table, truth) >= 1.2
    )
    show("leaking", list(itertools.islice(real, TABLES)))


def costs() -> None:
    random, rows = np.random.default_rng(0), 1_000_000
    plain = (
        pd.DataFrame(random.normal(size=(rows, 12)))
        .add_prefix("x")
        .assign(y=lambda t: t.x0 + random.normal(size=rows))
    )
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 1000, rows), "D")
    ids = pd.Series(random.integers(0, rows // 5, rows))
    tables = {
        "iris": nk.example("iris").rename(columns={"target": "y"}),
        "churn": nk.example("churn").rename(columns={"churn": "y"}),
        "a million rows, no candidate": plain,
        "a million rows, an idle date and an idle id": plain.assign(
            date=day, user_id="u" + ids.astype("str")
        ),
        "a million rows, groups": plain.assign(user_id=ids, y=plain.y + random.normal(size=rows)[ids]),
        "a million rows, copies": pd.concat([plain[: rows // 2]] * 2, ignore_index=True),
    }
    for name, table in tables.items():
        [seconds] = best_seconds(lambda table=table: settle_holdout(table, "y", None, None))
        print(f"deciding on {name}: {1000 * seconds:.0f} ms")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    costs()
    rates(int(sys.argv[1]) if sys.argv[1:] else 0)
