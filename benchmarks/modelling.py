"""How good a model, how soon: `nk.train` and `nk.search` with no grid, beside CatBoost, AutoGluon and FLAML.

Twelve tables lose their copied rows and are split three times, with a quarter held out. The portfolio and the
defaults were chosen on the first six, and on others. Loss is log-loss or RMSE, as a geometric mean of its ratio to
that of CatBoost's default. Each run is a cold process on one core, two runs at a time, and takes 60 s at most if
it has a limit. AutoGluon has its default settings without neural networks. CatBoost is told which columns are
categories and which are text.

The peers need an environment of their own: install ``autogluon.tabular[lightgbm,catboost,xgboost]`` and ``flaml``
there, and set ``NBKIT_PEERS_PYTHON`` to its Python. The whole takes 75 minutes. Results are kept in
``NBKIT_RESULTS``, and a later run does only those that are missing; name contenders to run no others.
"""

import json
import os
import queue
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks import contenders
from benchmarks.contenders import CONTENDERS, TARGET
from benchmarks.recording import TABLES, table

TUNED_ON = ["glass", "credit", "salaries", "housing", "adult", "reviews"]
UNSEEN = ["heart", "concrete", "ames", "wine", "letter", "bank-full"]
SPLITS = [(name, seed) for seed in range(3) for name in (*TUNED_ON, *UNSEEN)]
RESULTS = Path(os.environ.get("NBKIT_RESULTS", Path(tempfile.gettempdir()) / "nbkit-modelling"))


def task_of(name: str) -> str:
    return "regression" if name == "wine" else TABLES[name][2]


def split(name: str, seed: int) -> Path:
    """The folder with three quarters of a table's distinct rows, and the rest."""
    folder = RESULTS / f"{name}-{seed}"
    if not folder.exists():
        data, target, _ = table(name)
        data = data.rename(columns={target: TARGET}).rename(columns=str).drop_duplicates()
        data = data.drop(columns=data.columns[:1] if name in ("ames", "heart") else [])  # Row numbers.
        data = data.astype(dict.fromkeys(data.select_dtypes("category"), "str"))
        strata = data[TARGET] if task_of(name) == "classification" else None
        parts = train_test_split(data, test_size=0.25, random_state=seed, stratify=strata)
        folder.mkdir(parents=True)
        for part, rows in zip(("train", "test"), parts, strict=True):
            rows.to_parquet(folder / f"{part}.parquet", index=False)
    return folder


def run_missing(names: list[str]) -> None:
    """Run these contenders on each split, each on a core of its own."""
    cores: queue.SimpleQueue[int] = queue.SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def run(contender: str, name: str, folder: Path) -> None:
        python = sys.executable if contender.startswith("nk.") else os.environ["NBKIT_PEERS_PYTHON"]
        command = [python, "-W", "ignore", "-P", contenders.__file__, contender, folder, task_of(name)]
        subprocess.run(["taskset", "-c", str(core := cores.get()), *command], check=False)
        cores.put(core)

    jobs = [(contender, name, split(name, seed)) for contender in names for name, seed in SPLITS]
    with ThreadPoolExecutor(cores.qsize()) as pool:
        for done in [pool.submit(run, *job) for job in jobs if not (job[2] / f"{job[0]}.json").exists()]:
            done.result()


@cache
def truth_of(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The held-out target, and the sorted values of the training one."""
    test, train = (
        pd.read_parquet(folder / f"{part}.parquet")[TARGET].to_numpy() for part in ("test", "train")
    )
    return test, np.unique(train)


def row_losses(folder: Path, predictions: np.ndarray) -> np.ndarray:
    truth, labels = truth_of(folder)
    if predictions.ndim == 1:
        return np.square(truth - predictions)
    return -np.log(predictions[np.arange(len(truth)), labels.searchsorted(truth)].clip(1e-7))


def results() -> pd.DataFrame:
    """A row for each contender on each split."""
    rows = []
    for name, seed in SPLITS:
        for file in (folder := split(name, seed)).glob("*.json"):
            said = np.load(file.with_suffix(".npz"))
            losses = row_losses(folder, said["predictions"])
            loss = losses.mean() ** (0.5 if task_of(name) == "regression" else 1)
            row = {"table": name, "seed": seed, "contender": file.stem, "loss": loss} | json.loads(
                file.read_text()
            )
            if "reported" in said:
                row["flattery"] = 1 - said["reported"] / loss
            if "member" in said:
                gaps = losses - row_losses(folder, said["member"])
                row |= {"gap": gaps.mean(), "variance": gaps.var(ddof=1) / len(gaps)}
            rows.append(row)
    frame = pd.DataFrame(rows).query("contender in @CONTENDERS").set_index(["table", "seed"])
    return frame.join(frame.query("contender == 'CatBoost'")["loss"].rename("usual")).reset_index()


def report(frame: pd.DataFrame) -> None:
    frame["ratio"] = np.log(frame["loss"] / frame["usual"])
    by_table = frame.pivot_table("ratio", "table", "contender").reindex([*TUNED_ON, *UNSEEN])
    means = {"all": by_table.mean(), "unseen six": by_table.loc[UNSEEN].mean()}
    means["where all ran"] = by_table.dropna().mean()  # FLAML fails on a table of nothing but text.
    print("Loss", np.exp(pd.concat([by_table, pd.DataFrame(means).T])).round(3).to_string(), sep="\n")
    seconds = frame.pivot_table("seconds", "table", "contender")
    means = {"mean": seconds.mean(), "geometric mean": np.exp(np.log(seconds).mean())}
    print("\nSeconds", pd.concat([seconds, pd.DataFrame(means).T]).round(1).to_string(), sep="\n")
    print("\n", frame.groupby("contender")["seconds"].agg(["count", "min", "max"]).round(1).to_string())
    if "gap" in frame:
        print(
            "\nReported below held-out loss",
            frame.groupby("contender")["flattery"].agg(["mean", "sem"]).dropna(),
        )
        gaps = frame.dropna(subset="gap").groupby("table")[["gap", "variance"]].sum()
        errors = (gaps["gap"] / np.sqrt(gaps["variance"])).fillna(0)
        print("\nBlend above its best member, in paired standard errors", errors.round(1).to_dict())


if __name__ == "__main__":
    run_missing(sys.argv[1:] or list(CONTENDERS))
    report(results())
