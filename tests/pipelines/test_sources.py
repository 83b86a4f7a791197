"""Files, folders and URLs count by their content, however a step gets at them."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import nbkit as nk
from nbkit.pipelines import dependencies

IMPORTS = """
import dataclasses, functools, glob, joblib, os, pathlib, sqlite3
import dask.dataframe as dd, pyarrow as pa, pyarrow.csv, pyarrow.dataset as ds, pyarrow.parquet as pq
from concurrent.futures import ThreadPoolExecutor
PARTS = pathlib.Path("parts")
Config = dataclasses.make_dataclass("Config", ["path"])
"""


def write(value, stem="data/in"):
    """Write both formats, and keep their times, as a careless copy would."""
    frame = pd.DataFrame({"a": [value]})
    for path in (Path(f"{stem}.csv"), Path(f"parts/{Path(stem).name}.parquet")):
        path.parent.mkdir(exist_ok=True)
        frame.to_csv(path, index=False) if path.suffix == ".csv" else frame.to_parquet(path)
        os.utime(path, (1e9, 1e9))


def reader(notebook, body):
    return notebook(IMPORTS, f"@nk.step(cache=True)\ndef read(x=None):\n    return int(({body})['a'].sum())")


@pytest.mark.parametrize(
    ("body", "argument"),
    [
        ("nk.load('data/' + 'in.csv')", ""),
        ("nk.load(['data/in.csv'])", ""),
        ("nk.load('data/*.csv')", ""),
        ("nk.load(pathlib.Path('data').glob('*.csv'))", ""),
        ("nk.load(x)", "'data/*.csv'"),
        ("pd.read_csv('data/in.csv')", ""),
        ("pd.read_parquet('parts/in.parquet')", ""),
        ("ThreadPoolExecutor().submit(nk.load, 'data/in.csv').result()", ""),
        ("ThreadPoolExecutor().submit(pd.read_csv, 'data/in.csv').result()", ""),
        ("pq.read_table(x).to_pandas()", "'parts/in.parquet'"),
        ("pq.read_table(x['files'][0]).to_pandas()", "{'files': [pathlib.Path('parts/in.parquet')]}"),
        ("pq.read_table(x.path).to_pandas()", "Config('parts/in.parquet')"),
        ("pq.read_table(x).to_pandas()", "'parts'"),
        ("pq.read_table('parts/in.parquet').to_pandas()", ""),
        ("pd.read_parquet(PARTS / f'{x}.parquet')", "'in'"),
        ("pd.read_csv(x / 'in.csv')", "pathlib.Path('data')"),
        ("pd.read_parquet(f'{x}ts/in.parquet')", "'par'"),
        ("pd.read_parquet(f'{x}ts')", "'par'"),
        ("pq.ParquetFile(source=f'{x}ts/in.parquet').read().to_pandas()", "'par'"),
        ("pa.csv.read_csv(x).to_pandas()", "'data/in.csv'"),
        ("ds.dataset('parts').to_table().to_pandas()", ""),
        ("joblib.Parallel(2, 'threading')([joblib.delayed(pd.read_csv)(x + 'a/in.csv')])[0]", "'dat'"),
    ],
)
def test_a_changed_file_shows(notebook, body, argument):
    write(1)
    kernel, call = reader(notebook, body), f"read({argument})"
    assert kernel(call) == 1
    assert kernel.why(call) == {}
    write(2)
    assert kernel.why(call)["read"].startswith("the content of")
    assert kernel(call) == 2


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("nk.load('data/*.csv')", "the files that match data/*.csv changed"),
        ("pd.concat(map(pd.read_csv, glob.glob('data/*.csv')))", "the files in data changed"),
        ("nk.load(pathlib.Path('data').glob('*.csv'))", "the files in data changed"),
        ("dd.read_csv('data/*.csv').compute()", "the files in "),
        ("nk.load('data/new.csv' if os.path.exists('data/new.csv') else 'data/in.csv')", "has appeared"),
        ("nk.load('data/in.csv') + (PARTS / 'new.parquet').exists()", "has appeared"),
        ("nk.load(x) if os.path.exists(x) else nk.load('data/in.csv')", "has appeared"),
    ],
)
def test_a_new_file_shows(notebook, body, cause):
    write(1)
    kernel = reader(notebook, body)
    call = "read('data/new.csv')" if "(x)" in body else "read()"
    assert kernel(call) == 1
    write(2, "data/new")
    assert cause in kernel.why(call)["read"]


@pytest.mark.parametrize(
    "source",
    [
        "def read(x): return pa.csv.read_csv(x + 'a/in.csv').num_rows",
        "from pyarrow.csv import read_csv\ndef read(x): return read_csv(x + 'a/in.csv').num_rows",
        "def read(x):\n from pyarrow import csv\n return csv.read_csv(x + 'a/in.csv').num_rows",
    ],
)
def test_a_file_that_compiled_code_finds_by_itself_is_not_cached(notebook, source):
    write(1)
    reason = notebook(IMPORTS, source).why("nk.step(read, cache=True)('dat')")["read"]
    assert reason.startswith("not cached: the file that read_csv reads is not known")


def test_parquet_on_another_file_system_counts_only_if_it_is_given(notebook, tmp_path):
    url = f"memory://{tmp_path.name}/in.parquet"
    kernel = reader(notebook, "pd.read_parquet(x + '.parquet' * (not x.endswith('t')))")
    for value in (1, 2):
        pd.DataFrame({"a": [value]}).to_parquet(url)
        assert kernel(f"read({url!r})") == kernel(f"read({url.removesuffix('.parquet')!r})") == value
    assert kernel.why(f"read({url!r})") == {}


def test_parquet_files_count_one_by_one(notebook):
    write(1), write(10, "data/extra")
    kernel = reader(notebook, "pd.read_parquet(x) + pd.read_parquet(PARTS / x[6:].replace('in', 'extra'))")
    assert kernel("read('parts/in.parquet')") == 11
    write(5, "data/unrelated")
    assert kernel.why("read('parts/in.parquet')") == {}
    write(20, "data/extra")
    assert kernel("read('parts/in.parquet')") == 21


def test_a_file_that_was_missing_shows_once_it_is_there():
    @nk.step(cache=True)
    def setting(name):
        try:
            return Path(f"{name}.txt").read_text()
        except FileNotFoundError:
            return "default"

    assert setting("mode") == setting("mode") == "default"
    assert setting.last_run.steps["status"].tolist() == ["reused"]
    Path("mode.txt").write_text("mine")
    assert setting("mode") == "mine"


def test_a_memoized_helper_hides_no_file(notebook):
    write(1)
    helper = "@functools.cache\ndef table(name): return pd.read_csv(f'data/{name}.csv')"
    for value in (1, 2):
        kernel = reader(notebook, "table('in')")
        kernel.run(helper + "\ntable('in')")
        write(value)
        assert kernel("read()") == value


@pytest.mark.parametrize(
    ("address", "mode"), [("'file:a.db?mode=ro', uri=True", "delete"), ("'a.db'", "wal")]
)
def test_a_changed_sqlite_database_shows(notebook, address, mode):
    kernel = notebook(
        IMPORTS,
        f"""
        @nk.step(cache=True)
        def count():
            rows = (connection := sqlite3.connect({address})).execute("SELECT * FROM t").fetchall()
            connection.close()
            return len(rows)
        """,
    )
    with closing(sqlite3.connect("a.db", isolation_level=None)) as writer:
        writer.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE t (a)")
        assert (kernel("count()"), kernel.why("count()")) == (0, {})
        writer.execute("INSERT INTO t VALUES (1)")
        assert kernel("count()") == 1


@pytest.mark.parametrize(("kind", "path"), [("csv", "'out.csv'"), ("parquet", "PARTS / 'out.parquet'")])
def test_a_file_that_one_step_hands_to_the_next_is_never_left_over(notebook, kind, path):
    write(0)
    kernel = reader(notebook, f"pd.read_{kind}({path})")
    kernel.run(f"export = nk.step(lambda n: pd.DataFrame(dict(a=[n])).to_{kind}({path}), cache=True)")
    assert [kernel(f"export({n}) or read()") for n in (1, 2, 1)] == [1, 2, 1]
    assert kernel.why("export(1)") == kernel.why("read()") == {}


def test_a_deleted_file_is_not_papered_over(notebook):
    write(1)
    kernel = reader(notebook, "nk.load('data/in.csv')")
    kernel("read()")
    Path("data/in.csv").unlink()
    with pytest.raises(FileNotFoundError):
        kernel("read()")


def test_a_file_of_column_names_counts(notebook):
    Path("in.data").write_text("1,2\n3,4\n")
    kernel = reader(notebook, "nk.load('in.data', names='in.names')")
    for names, total in (("a\nb\n", 4), ("b\na\n", 6)):
        Path("in.names").write_text(names)
        assert kernel("read()") == total


@pytest.mark.parametrize(
    "body",
    [
        "nk.load(URL)",
        "nk.load(x)",
        "pd.read_csv(x)",
        "pd.read_csv(URL)",
        "ThreadPoolExecutor().submit(nk.load, URL).result()",
    ],
)
def test_a_changed_url_shows(notebook, served, body):
    folder, address = served
    kernel = reader(notebook, body)
    kernel.run(f"URL = '{address}/in.csv'")
    call = "read()" if "URL" in body else "read(URL)"
    write(1, folder / "in")
    assert (kernel(call), kernel.why(call)) == (1, {})
    write(2, folder / "in")
    assert kernel.why(call) == {"read": f"the content of {address}/in.csv changed"}
    assert kernel(call) == 2
    (folder / "in.csv").unlink()
    with pytest.raises(OSError, match=r"No file|404"):
        kernel(call)


@pytest.mark.parametrize(
    ("body", "is_found_again"),
    [("nk.load(x)", True), ("nk.load(x, storage_options=OPTIONS)", True), ("nk.load(x + '&n=1')", False)],
)
def test_secrets_stay_off_the_disk(notebook, served, body, is_found_again):
    folder, address = served
    write(1, folder / "in")
    kernel = reader(notebook, body)
    kernel.run("OPTIONS = {'headers': {'Authorization': 'hunter2'}}")
    call = f"read('{address}/in.csv?signature=hunter2')"
    assert (kernel(call), kernel.why(call)) == (1, {})
    dependencies._secrets.clear()  # As in a new kernel.
    assert (kernel.why(call) == {}) == is_found_again
    nk.pipeline(lambda token, settings: None)("hunter2", {"password": "hunter2"})
    assert not [file for file in Path(".nbkit").rglob("*.*") if b"hunter2" in file.read_bytes()]


def test_an_output_file_is_written_again_when_it_is_gone_or_changed():
    @nk.step(cache=True)
    def export(text, path):
        Path(path).write_text(text)
        with Path("log.txt").open("a") as log:
            log.write(text)

    export("a", "out.txt"), export("a", "out.txt"), export("b", "out.txt"), export("a", "out.txt")
    Path("out.txt").unlink()
    export("a", "out.txt")
    assert (Path("log.txt").read_text(), Path("out.txt").read_text()) == ("abaa", "a")


def test_an_output_that_compiled_code_overwrites_does_not_stop_caching():
    export = nk.step(lambda n: pd.DataFrame({"a": [n]}).to_parquet("out.parquet"), cache=True)
    write(0)
    Path("parts/in.parquet").rename("out.parquet")
    export(1), export(1), export(2), export(1)
    assert nk.Workspace().runs.list()["reused"].tolist() == [0, 1, 0, 0]
    assert pd.read_parquet("out.parquet")["a"].tolist() == [1]


def test_a_file_that_changes_under_a_step_is_not_cached():
    @nk.step(cache=True)
    def bump(path):
        value = int(Path(path).read_text())
        Path(path).write_text(str(value + 1))
        return value

    @nk.step(cache=True)
    def overtaken(path):
        text = Path(path).read_text()
        os.truncate(path, 0)  # Stands for another program.
        return text

    Path("n").write_text("1")
    assert [bump("n"), bump("n")] == [1, 2]
    assert bump.last_run.steps["reason"][0] == "not cached: it changes n, which it also reads"
    assert [overtaken("n"), overtaken("n")] == ["3", ""]


def test_texts_that_only_look_like_paths_do_no_harm():
    step = nk.step(lambda *texts: len(texts), cache=True)
    for _ in range(2):
        assert step("/", ".", "", "a\0b", "x" * 5000, "~nobody/x", "\ud800", "see http://a b") == 8
    assert step.last_run.steps["status"].tolist() == ["reused"]
