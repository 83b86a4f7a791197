"""A step is reused exactly when nothing that it depends on has changed, and the run says why."""

import threading
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

import nbkit as nk
from nbkit.errors import InputError, StorageError
from nbkit.fingerprints import fingerprint
from nbkit.store.database import Database

CELLS = """
FACTOR = 2
def tidy(table):
    return table.dropna()  # Gaps are no use.

@nk.step(cache=True)
def read(path):
    return nk.load(path)

@nk.step(cache=True)
def clean(table):
    return tidy(table)

@nk.step(cache=True)
def total(table):
    return int(table["a"].sum()) * FACTOR

@nk.step(cache=True)
def unrelated():
    return 1

@nk.pipeline
def flow():
    return total(clean(read("in.csv"))), unrelated()
"""


def last():
    return nk.Workspace().runs[-1].steps[["status", "reason"]].values.tolist()


@pytest.fixture
def kernel(notebook):
    Path("in.csv").write_text("a,b\n1,1\n2,\n")
    kernel = notebook(CELLS)
    assert set(kernel.why("flow()").values()) == {"no cached result yet"}
    return kernel


def test_a_comment_a_cell_number_or_a_new_namespace_reruns_nothing(kernel, notebook):
    kernel.run("\n\n" + CELLS.replace("Gaps are no use.", "Other words.\n    # And a new line."))
    assert kernel.why("flow()") == notebook(CELLS).why("flow()") == {}
    assert kernel("flow()") == (2, 1)


def test_editing_a_helper(kernel):
    kernel.run("def tidy(table):\n    return table.fillna(0)")
    assert kernel.why("flow()") == {
        "clean": "the code of tidy changed",
        "total": "the argument table changed",
    }
    assert kernel("flow()") == (6, 1)


def test_an_edit_that_gives_the_same_result_stops_there(kernel):
    kernel.run("def tidy(table):\n    return table.dropna(subset='b')")
    assert kernel.why("flow()") == {"clean": "the code of tidy changed"}


def test_changing_a_global_and_changing_it_back(kernel):
    kernel.run("FACTOR = 3")
    assert kernel.why("flow()") == {"total": "the value of FACTOR changed"}
    assert kernel("flow()") == (3, 1)
    kernel.run("FACTOR = 2")
    assert kernel.why("flow()") == {}


def test_overwriting_the_source_file(kernel):
    Path("in.csv").write_text("a,b\n1,1\n2,\n")
    assert kernel.why("flow()") == {}, "only its time changed"
    Path("in.csv").write_text("a,b\n5,1\n2,\n")
    changed = "the argument table changed"
    assert kernel.why("flow()") == {
        "read": "the content of in.csv changed",
        "clean": changed,
        "total": changed,
    }
    assert kernel("flow()") == (10, 1)


def test_upgrading_a_library(kernel, monkeypatch):
    monkeypatch.setattr(pd, "__version__", "99.0")
    assert kernel.why("unrelated()") == {"unrelated": "the version of pandas changed"}


def test_a_rerun_can_be_forced(kernel):
    assert kernel.why("unrelated.rerun()") == {"unrelated": "a rerun was forced"}
    assert list(kernel.why("flow.rerun()").values()) == ["a rerun was forced"] * 4
    assert kernel.why("flow()") == {}


def test_a_failed_step_caches_nothing_and_the_next_run_starts_there(notebook):
    Path("in.csv").write_text("a,b\n1,1\n")
    kernel = notebook(CELLS, "FACTOR = None")
    for statuses in (["ran", "ran", "failed"], ["reused", "reused", "failed"]):
        with pytest.raises(TypeError, match="unsupported operand"):
            kernel("flow()")
        assert [status for status, _ in last()] == statuses
    kernel.run("FACTOR = 2")
    assert list(kernel.why("flow()")) == ["total", "unrelated"]


@pytest.mark.parametrize("suffix", ["json", "parquet"])
@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:-1] + b"!")]
)
def test_a_damaged_entry_is_recomputed(kernel, suffix, damage):
    for file in Path(".nbkit/objects").glob(f"*.{suffix}"):
        damage(file)
    assert kernel.why("flow()")["clean"] == "its cached result was damaged"
    assert kernel.why("flow()") == {}
    assert kernel("flow()") == (2, 1)


def test_arguments_count_by_value_however_they_are_passed():
    @nk.step(cache=True)
    def add(a, b=2, *rest, **options):
        return a + b + sum(rest) + sum(options.values())

    assert [add(1), add(1, 2), add(b=2, a=1), add(1.0), add(1, 2, 3), add(1, c=3)] == [3, 3, 3, 3, 6, 6]
    assert nk.Workspace().runs.list()["reused"].tolist() == [0, 1, 1, 0, 0, 0]
    with pytest.raises(TypeError, match=r"add\(\): missing a required argument: 'a'"):
        add()


def test_a_step_without_cache_always_runs_and_returns_anything():
    lock, calls = threading.Lock(), []
    plain = nk.step(lambda value: calls.append(1) or value)
    assert plain(lock) is plain(lock) is lock
    assert (len(calls), last()) == (2, [["ran", "not cached (cache=False)"]])


def test_what_has_no_fingerprint_runs_and_is_named(notebook):
    kernel = notebook(
        """
        import threading
        lock = threading.Lock()
        by_global = nk.step(lambda: lock.locked(), cache=True)
        by_argument = nk.step(lambda items: sum(items), cache=True)
        """
    )
    for _ in range(2):
        assert "no fingerprint (lock: " in kernel.why("by_global()")["<lambda>"]
        assert "the argument items has no" in kernel.why("by_argument(n for n in [1])")["<lambda>"]


def test_a_shared_random_generator_is_never_replayed(notebook):
    cell = "rng = np.random.default_rng(0)\ndraw = nk.step(lambda: rng.random(), cache=True)"
    for _ in range(2):
        assert notebook(cell)("[draw(), draw()]") == np.random.default_rng(0).random(2).tolist()
    assert "pass a seed" in last()[0][1]


@pytest.fixture
def shared_generator():
    """NumPy's shared generator is put back afterwards."""
    before = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.MT19937())
    yield
    np.random.set_bit_generator(before)


def test_numpys_shared_generator_is_an_input_once_it_is_seeded(notebook, shared_generator):
    kernel = notebook(
        """
        draw = nk.step(lambda: np.random.rand(), cache=True)
        own = nk.step(lambda: np.random.seed(5) or np.random.rand(), cache=True)
        fit = nk.step(lambda: nk.train(nk.example("iris"), "target", params={"n_estimators": 2}), cache=True)
        """
    )
    for seed in (1, 2):
        assert kernel(f"np.random.seed({seed}) or draw()") == np.random.RandomState(seed).rand()
    kernel("own(), fit()")
    assert kernel.why("own()") == kernel.why("fit()") == {}


@pytest.mark.parametrize(
    "source",
    [
        "NAME = 'NBKIT_REGION'\ndef read(name): return os.environ[NAME]",
        "def get(name): return os.getenv(name)\ndef read(name): return get('NBKIT_REGION')",
        "def read(name): return os.environ.get(name)",
    ],
)
def test_an_environment_variable_counts_wherever_its_name_comes_from(notebook, monkeypatch, source):
    kernel = notebook("import os", source, "read = nk.step(read, cache=True)")
    for region in ("north", "south"):
        monkeypatch.setenv("NBKIT_REGION", region)
        assert (kernel("read('NBKIT_REGION')"), kernel.why("read('NBKIT_REGION')")) == (region, {})


def test_a_variable_in_a_query_that_is_passed_in(notebook):
    kernel = notebook(
        "count = nk.step(lambda rule: len(pd.DataFrame({'a': [1, 2]}).query(rule)), cache=True)"
    )
    for limit in (0, 1):
        kernel.run(f"LIMIT = {limit}")
        assert kernel("count('a > @LIMIT')") == 2 - limit


def test_scikit_learns_kind_of_output_counts():
    scale = nk.step(lambda: StandardScaler().fit_transform([[1], [2]]), cache=True)
    assert isinstance(scale(), np.ndarray)
    with sklearn.config_context(transform_output="pandas"):
        assert isinstance(scale(), pd.DataFrame)


def test_changing_a_frame_changes_neither_the_cache_nor_the_caller():
    @nk.step(cache=True)
    def extend(table):
        table["b"] = table["a"] * 2
        return table, np.zeros(2)

    table = pd.DataFrame({"a": [1, 2]})
    for _ in range(3):
        frame, array = extend(table)
        assert (frame["b"].tolist(), array.tolist(), list(table)) == ([2, 4], [0, 0], ["a"])
        frame.loc[0, "b"] = array[0] = 99
    assert last()[0][0] == "reused"


def test_nested_results_come_back_equal():
    @nk.step(cache=True)
    def everything():
        iris = nk.example("iris")
        X = iris.iloc[:, :3]
        return {
            "data": [iris, (iris["target"], iris.columns, X.to_numpy())],
            "counts": [iris["target"].unique(), pd.Categorical(["a"]), Counter("aab"), OrderedDict(a=1)],
            ("version", 1): nk.Workspace().datasets.add("iris", iris),
            "models": [nk.train(iris, "target", learner=name) for name in ("xgboost", "linear")],
            "estimator": RandomForestRegressor(2, random_state=0).fit(X, iris.iloc[:, 3]),
            "booster": XGBRegressor(n_estimators=2, n_jobs=1).fit(X, iris.iloc[:, 3]),
            "plain": [None, np.float32(1.5), {1}, Path("x"), float("nan"), pd.Timestamp("2020")],
        }

    first, second = everything(), everything()
    assert last()[0][0] == "reused"
    assert [name for name in first if fingerprint(first[name]) != fingerprint(second[name])] == []
    iris = first["data"][0]
    assert second["models"][0].predict_proba(iris).equals(first["models"][0].predict_proba(iris))
    assert second["version", 1].number == 1


def test_another_kind_of_result_is_a_clear_error():
    with pytest.raises(InputError, match=r"a value of type lock cannot be stored.*take cache=True off"):
        nk.step(lambda: {"a": [threading.Lock()]}, cache=True)()
    assert last()[0][0] == "failed"


def test_a_model_with_code_in_it_needs_trust():
    class Mine(LinearRegression):
        pass

    def fit():
        return Mine().fit([[0], [1]], [0, 2])

    with pytest.raises(InputError, match="trusted=True"):
        nk.step(fit, cache=True)()
    trusting = nk.step(fit, cache=True, trusted=True)
    assert [trusting().predict([[2]])[0] for _ in range(2)] == pytest.approx([4, 4])
    assert last()[0][0] == "reused"


def test_what_a_step_registered_is_back_when_it_is_reused():
    workspace = nk.Workspace()

    @nk.step(cache=True)
    def register(n):
        workspace.datasets.add("d", pd.DataFrame({"n": [n]}), tags="chosen")

    register(1), register(2)
    workspace.datasets.remove("d", 1)
    workspace.clean()
    register(1)
    assert last()[0][0] == "reused"
    assert workspace.datasets.version("d") == workspace.datasets.version("d", "chosen")
    assert (workspace.datasets.get("d")["n"].tolist(), len(workspace.datasets.list())) == ([1], 2)


def test_a_version_that_a_step_looks_up_is_one_of_its_inputs(notebook):
    kernel = notebook(
        """
        datasets = nk.Workspace().datasets
        @nk.step(cache=True)
        def size():
            try:
                rows = len(datasets.get("d"))
            except LookupError:
                return None
            datasets.add("own", pd.DataFrame({"rows": [rows]}))
            return int(datasets.get("own")["rows"].sum())
        count = nk.step(lambda: len(datasets.list()), cache=True)
        """
    )
    assert (kernel("size()"), kernel("count()")) == (None, 0)
    for rows in (1, 2):
        kernel(f"datasets.add('d', pd.DataFrame({{'x': range({rows})}}))")
        assert kernel.why("size()") == {"size": "the dataset d changed"}
        assert kernel.why("size()") == {}
        assert (kernel("size()"), kernel("count()")) == (rows, 2 * rows)


def test_a_step_inside_a_cached_step(notebook):
    Path("in.csv").write_text("a\n1\n")
    kernel = notebook(
        """
        @nk.step(cache=True)
        def inner():
            nk.log(rows=1)
            return nk.load("in.csv")
        outer = nk.step(lambda n: int(inner()["a"].sum()) * n, cache=True)
        """
    )
    assert kernel("outer(1), outer(2), outer(2)") == (1, 2, 2)
    run = kernel("outer.last_run")
    assert (run.scores, run.steps["depth"].tolist()) == ({"rows": 1}, [0, 1])
    assert last() == [["reused", "nothing changed"], ["reused", "inside <lambda>"]]
    Path("in.csv").write_text("a\n5\n")
    assert kernel("outer(2)") == 10


def test_methods_count_their_object():
    class Scaler:
        factor = 2

        @nk.step(cache=True)
        def scale(self, x):
            return x * self.factor

    scaler = Scaler()
    assert scaler.scale(2) == scaler.scale(2) == 4
    assert last()[0][0] == "reused"
    scaler.factor = 3
    assert scaler.scale(2) == 6


def test_a_result_survives_a_disk_that_fills_up(monkeypatch):
    def full(*arguments):
        raise StorageError("No space left on device.")

    monkeypatch.setattr(Database, "_write", full)
    with pytest.warns(nk.NbkitWarning, match="was not cached. No space"):
        assert nk.step(lambda: 7, cache=True)() == 7
    assert last()[0][0] == "ran"


def test_what_cannot_be_a_step():
    with pytest.raises(InputError, match="cannot yield"):
        nk.step(lambda: (yield))
    with pytest.raises(InputError, match="decorates a function"):
        nk.step(True)


def test_the_workspace_under_another_name_does_not_wait_for_itself(monkeypatch):
    monkeypatch.setattr("nbkit.store.database._WAIT_SECONDS", 0)
    Path("link").symlink_to(nk.Workspace().path)
    add = nk.step(lambda: nk.Workspace("link").datasets.add("d", pd.DataFrame({"a": [1]})), cache=True)
    assert add() == add() == nk.Workspace().datasets.version("d", 1)
    assert last()[0][0] == "reused"
