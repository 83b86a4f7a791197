"""How good a model, how soon."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sklearn.model_selection import train_test_split

from benchmarks import contenders
from benchmarks.contenders import TARGET
from benchmarks.recording import table

TUNED_ON = ["glass", "credit", "salaries", "housing", "adult", "reviews"]
UNSEEN = ["heart", "concrete", "ames", "wine", "letter", "bank-full"]
SEEDS = range(3)
PEERS = ["CatBoost", "AutoGluon", "AutoGluon, 60 s", "FLAML, 60 s"]
RESULTS = Path(os.environ.get("NBKIT_RESULTS", Path(tempfile.gettempdir()) / "nbkit-modelling"))


def split(name: str, seed: int) -> tuple[Path, str]:
    """The folder with three quarters of a table's distinct rows and the rest, and the table's task."""
    data, target, task = table(name)
    task = "regression" if name == "wine" else task
    folder = RESULTS / f"{name}-{seed}"
    if not folder.exists():
        data = data.rename(columns={target: TARGET}).rename(columns=str).drop_duplicates()
        data = data.drop(
            columns=["Id", "Unnamed: 0", "column_1"] if name in ("ames", "heart") else [], errors="ignore"
        )
        data = data.astype(dict.fromkeys(data.select_dtypes("category"), "str"))
        strata = data[TARGET] if task == "classification" else None
        parts = train_test_split(data, test_size=0.25, random_state=seed, stratify=strata)
        folder.mkdir(parents=True)
        for part, rows in zip(("train", "test"), parts, strict=True):
            rows.to_parquet(folder / f"{part}.parquet", index=False)
    return folder, task


def run(contender: str, folder: Path, task: str, core: int) -> None:
    """Run a contender on one core, unless its result is there."""
    if (folder / f"{contender}.json").exists():
        return
    if contender == "AutoGluon, 60 s" and json.loads((folder / "AutoGluon.json").read_text())["seconds"] < 60:
        for suffix in ("npz", "json"):
            shutil.copy(folder / f"AutoGluon.{suffix}", folder / f"{contender}.{suffix}")
        return
    python = os.environ["NBKIT_PEERS_PYTHON"] if contender in PEERS else sys.executable
    subprocess.run(
        ["taskset", "-c", str(core), python, "-P", contenders.__file__, contender, folder, task], check=False
    )
