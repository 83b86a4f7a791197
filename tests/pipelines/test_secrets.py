"""Nothing that nbkit stores or shows by default holds a password, a key or a signature."""

import zipfile
from collections import namedtuple
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import nbkit as nk
from nbkit.errors import in_words
from nbkit.redaction import redacted, secrets_in


def stored_bytes(folder="."):
    """All that is on disk, with archives unpacked."""
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    members = []
    for file in filter(zipfile.is_zipfile, files):
        with zipfile.ZipFile(file) as archive:
            members += map(archive.read, archive.namelist())
    return b"".join([*(file.read_bytes() for file in files), *members])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Server=db;Uid=ann;Pwd=hunter2;Port=1", "Server=db;Uid=ann;Pwd=***;Port=1"),
        ("Server=db; Password = hunter2 and more;Port=1", "Server=db; Password = ***;Port=1"),
        ("Pwd=hunter2 and more;Initial Catalog=sales", "Pwd=***;Initial Catalog=sales"),
        ("Server=db;\n    Pwd=hunter2 and more", "Server=db;\n    Pwd=***"),
        ("Server=db;Pwd='hun''ter2';Port=1", "Server=db;Pwd=***;Port=1"),
        ("host=db password=hun&ter2 port=1", "host=db password=*** port=1"),
        ("mssql+pyodbc:///?odbc_connect=UID%3Dann%3BPWD%3Dhunter2", "mssql+pyodbc:///?odbc_connect=***"),
        ("DSN=a;PWD={hun;ter}}2};Port=1", "DSN=a;PWD=***;Port=1"),
        ("host=db password='hunter 2' user=ann", "host=db password=*** user=ann"),
        ("AccountName=a;AccountKey=hun/ter+2==", "AccountName=a;AccountKey=***"),
        ("postgresql://ann:hun/ter@2@db:5432/sales", "postgresql://db:5432/sales"),
        (
            "jdbc:mysql://db/sales?user=ann&password=hunter2&ssl=1",
            "jdbc:mysql://db/sales?user=ann&password=***&ssl=1",
        ),
        ("url: /a.csv?X-Amz-Signature=hunter2 (refused)", "url: /a.csv?X-Amz-Signature=*** (refused)"),
        ("https://example.org/a#access_token=hunter2", "https://example.org/a#access_token=***"),
        ('{"api_key": "hunter2", "n": 1}', '{"api_key": ***, "n": 1}'),
        ("Authorization: Bearer hunter2", "Authorization: ***"),
        ("Client(pwd='hunter2', n=1)", "Client(pwd=***, n=1)"),
        ("dump --password=hunter2 sales", "dump --password=*** sales"),
        ("user: ann\n  pwd: hunter2\nport: 1", "user: ann\n  pwd: ***\nport: 1"),
        ("postgresql://ann:my hunter 2@db:5432/sales", "postgresql://db:5432/sales"),
        ("postgresql://ann:12/hunter2@db/sales", "postgresql://db/sales"),
        ("ann/hunter2@db.example.org:1521/sales", "db.example.org:1521/sales"),
        ("sqlplus ann/hun@ter2@//10.0.0.7:1521/sales", "sqlplus //10.0.0.7:1521/sales"),
        ("ann/hunter2@(DESCRIPTION=(ADDRESS=(HOST=db)))", "(DESCRIPTION=(ADDRESS=(HOST=db)))"),
        ("dsn='ann:hun/ter:2@tcp(db:3306)/sales'", "dsn='tcp(db:3306)/sales'"),
    ],
)
def test_secrets_in_text(text, shown):
    assert redacted(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'age'",
        "Unknown key: age",
        "s3://tables/api_key=7/part?.csv",
        "http://example.org:8080/@ann/a.csv",
        "monkey=1 passengers=2 bypass=3 max_tokens=4",
        "Pass credentials in storage_options=.",
        "plots/loss@2x.png runs/a@10:30.csv mailto:ann@example.org",
        "python:3.11@sha256:12ab34cd",
        "https://example.org/a@b:80",
        "hdfs://node:8020/user/ann@corp/a.csv",
        "postgresql://db:5432 refused ann@corp",
    ],
)
def test_what_only_looks_like_a_secret_stays(text):
    assert redacted(text) == text


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126, exclude_characters=";{'\""), max_size=9))
def test_any_password_leaves_a_connection_string(part):
    assert redacted(f"Server=db;Pwd=x{part};Port=1").startswith("Server=db;Pwd=***")


@pytest.mark.parametrize("text", ["oracle://ann:hun/ter2@db", "ann/hun/ter2@db:1521", "ann:hun/ter2@tcp(db)"])
def test_a_login_s_password_is_known_by_itself(text):
    assert set(secrets_in({"address": text})) == {"hun/ter2"}


def test_a_foreign_error_is_shown_without_its_url_s_secrets():
    assert in_words(OSError("no https://ann:hunter2@a.org/b?sig=1")) == "OSError: no https://a.org/b"


class Remote(Ridge):
    def __init__(self, alpha=1.0, api_key=None, n_pass=1):
        super().__init__(alpha)
        self.api_key, self.n_pass = api_key, n_pass


def test_the_parameters_of_searches_experiments_and_models():
    table = nk.example("diabetes").head(60)
    grid = {"api_key": ["hunter2"], "n_pass": [1, 2]}
    options = {"learner": Remote(api_key="hunter2"), "cv": 2, "cluster": "serial", "stopping": None}
    result = nk.search(table, "target", grid, **options)
    results = nk.experiment({"d": (table, "target")}, grid, **options)
    model = result.best_model
    assert result.best_params["api_key"] == model.estimator.api_key == "hunter2"
    assert sorted(result.to_frame()["n_pass"]) == [1, 2]
    shown = [show(each) for each in (result, results, model) for show in (repr, lambda x: x._repr_html_())]
    assert "hunter2" not in "".join(shown)
    assert b"hunter2" not in stored_bytes()


def test_the_workbench_s_code(served):
    folder, address = served
    nk.example("iris").to_csv(folder / "a.csv", index=False)
    panel = nk.DataPanel()
    panel.source.value = f"{address}/a.csv?signature=hunter2".replace("://", "://ann:hunter2@")
    panel.options.value = "storage_options={'headers': {'X-Id': 'hunter2'}}"
    panel.load_button.click()
    panel.wait()
    assert len(panel.data) == 150
    assert f"{address}/a.csv" in panel.code and "Put yours back" in panel.code
    assert "hunter2" not in panel.code + panel.preview.value
    panel.close()


@pytest.mark.parametrize("name", ["pwd", "db_pass", "key", "apiKey", "PGPASSWORD"])
def test_arguments_by_name(name):
    step = nk.step(lambda **options: 1, cache=True)
    step(**{name: "hunter2"}, passengers="Ann"), step(settings={name: "hunter2"})
    assert nk.Workspace().runs[0].parameters == {name: "***", "passengers": "Ann"}
    assert b"hunter2" not in stored_bytes()


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (namedtuple("Login", "user password")("ann", "hunter2"), "['ann', ***]"),
        ([("Authorization", "Bearer hunter2")], "[['Authorization', ***]]"),
        (["psql", "--pwd", "hunter2", "sales"], "['psql', '--pwd', ***, 'sales']"),
        (["key", "value"], "['key', 'value']"),
    ],
)
def test_secrets_in_sequences(value, shown):
    @nk.step
    def connect(given):
        raise PermissionError(f"refused {given}")

    with pytest.raises(PermissionError):
        connect(value)
    assert connect.last_run.parameters == {"given": shown}
    assert b"hunter2" not in stored_bytes()


def test_a_secret_that_turns_up_again_without_its_name(served, monkeypatch):
    folder, address = served
    (folder / "hunter2").mkdir()
    (folder / "hunter2/a.csv").write_text("a\n1\n")
    monkeypatch.setenv("SHOP_TOKEN", "hunter3")

    @nk.step(cache=True)
    def fetch(word):
        nk.log(note=f"tried {word}", pass_rate=0.5, pwd="hunter4")
        return nk.Workspace().datasets.add("d", nk.load(f"{address}/{word}/a.csv"))

    @nk.pipeline
    def flow(connection):
        fetch(connection.rpartition("=")[2]), fetch("hunter2")
        raise PermissionError("hunter2 and hunter3 are wrong")

    with pytest.raises(PermissionError):
        flow("Server=db;Pwd=hunter2")
    run = flow.last_run
    assert (run.error, run.parameters) == (
        "PermissionError: *** and *** are wrong",
        {"connection": "Server=db;Pwd=***"},
    )
    assert (run.steps["status"].tolist(), run.scores["fetch[0].pass_rate"]) == (["ran", "reused"], 0.5)
    assert b"hunter" not in stored_bytes(".nbkit")
