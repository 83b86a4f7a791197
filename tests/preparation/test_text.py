"""Free text and untidy categories as features."""

import io
import json
import pickle
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import adjusted_rand_score, log_loss, r2_score, roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import nbkit as nk
from nbkit.data.columns.words import LEAST_ROWS
from nbkit.learners.xgboost.learner import XGBoost
from nbkit.models.training.checkpoints import Checkpoint
from nbkit.preparation.encoders.text import encoder, terms
from nbkit.preparation.encoders.text.memo import Memo
from nbkit.preparation.encoders.text.scores import FOLDS, fold_weights

pytestmark = pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")

FILES = Path(__file__).parents[1] / "models" / "files"
TREES = {"n_estimators": 20, "max_depth": 3}
SEARCH = {"cv": 2, "cluster": "serial", "progress": False}
WORDS = np.array([a + b + c for a in "bdfgklmnpr" for b in "aeiou" for c in "stvxzmnl"])


def reviews(rows=600, seed=0, classes=2, words=WORDS, space=" "):
    """Two of each text's twelve words come from its class's own eight."""
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    drawn = random.integers(8 * classes, len(words), (rows, 12))
    drawn[:, :2] = 8 * y[:, None] + random.integers(8, size=(rows, 2))
    return pd.DataFrame({"note": list(map(space.join, words[random.permuted(drawn, axis=1)])), "y": y})


def shuffled(rows=600, seed=0):
    return reviews(rows, seed).assign(y=np.random.default_rng(seed + 99).integers(2, size=rows))


def titles(rows=900, seed=0):
    """Hundreds of titles, whose pay is the sum of their words'."""
    random = np.random.default_rng(seed)
    rank, trade = random.integers(5, size=rows), random.integers(60, size=rows)
    title = pd.Series(WORDS[rank * 7]) + " " + WORDS[100 + trade * 3] + "er"
    return pd.DataFrame({"title": title, "y": rank + trade % 7 + random.normal(0, 0.1, rows)})


def lazy(table):
    return dd.from_pandas(table, npartitions=3)


def auc(model, test):
    return roc_auc_score(test["y"], model.predict_proba(test).iloc[:, 1])


@pytest.mark.parametrize("learner", ["xgboost", "linear", "bayes", MultinomialNB()], ids=str)
def test_every_kind_of_learner_reads_text(learner):
    model = nk.train(reviews(), "y", learner=learner, params=TREES if learner == "xgboost" else None)
    assert auc(model, reviews(300, 1)) > 0.95


def test_many_classes_and_numbers_are_learnt_beside_other_columns():
    train, test = (reviews(rows, seed, classes=12) for rows, seed in ((1500, 0), (300, 1)))
    model = nk.train(train, "y", learner="linear", task="classification")
    assert (model.predict(test) == test["y"]).mean() > 0.9
    piped = make_pipeline(nk.Preparer(), LogisticRegression()).fit(train[["note"]], train["y"])
    assert piped.score(test[["note"]], test["y"]) > 0.9

    train, test = (reviews(600, seed).assign(x=np.arange(600) % 7 / 7) for seed in (0, 1))
    model = nk.train(train.assign(y=train["y"] + train["x"]), "y", params=TREES)
    assert r2_score(test["y"] + test["x"], model.predict(test)) > 0.8


def test_a_script_without_spaces_is_text():
    han = {"words": np.array([chr(0x4E00 + n) for n in range(400)]), "space": ""}
    assert auc(nk.train(reviews(**han), "y", params=TREES), reviews(300, 1, **han)) > 0.95


@pytest.mark.parametrize("form", [pd.DataFrame, lazy, lambda table: table.astype({"title": "category"})])
def test_untidy_categories_carry_over_to_new_spellings(form):
    model, test = nk.train(form(titles()), "y", params=TREES), titles(300, 1)
    assert r2_score(test["y"], model.predict(test.assign(title=test["title"].str.upper() + "."))) > 0.9


def test_codes_are_read_by_their_parts_until_each_has_many_rows():
    random = np.random.default_rng(0)
    family, number = random.integers(8, size=9000), random.integers(20, size=9000)
    codes = pd.DataFrame({"code": [f"{WORDS[f * 9]}{n:02}" for f, n in zip(family, number, strict=True)]})
    few = nk.train(codes.assign(y=family * 1.5)[:500], "y", learner="linear")
    assert few.predict({"code": [f"{WORDS[63]}99"]}).item() > 8
    codes.loc[0, "code"] = "lone"
    many = nk.Preparer(encode="native").fit_transform(codes)
    assert len(many["code"].cat.categories) == 160


def test_texts_are_clustered_and_described_by_their_words():
    table = pd.concat([reviews(150, n, words=WORDS[40 * n : 40 * n + 40]).assign(y=n) for n in range(3)])
    model = nk.train(table[["note"]], params={"n_clusters": 3})
    assert adjusted_rand_score(table["y"], found := model.predict(table)) > 0.95
    assert set(model.centres["note"][found.iloc[0]].split(", ")) < set(WORDS[:40])


def test_a_tiny_table_uses_the_words_that_it_can():
    notes = [f"the parcel came {'late' if n % 2 else 'early'} for {WORDS[n * 9]}" for n in range(20)]
    table = pd.DataFrame({"note": notes, "y": np.arange(20) % 2, "x": np.arange(20) // 4})
    assert auc(nk.train(table, "y", learner="linear"), table) == 1
    with pytest.warns(nk.NbkitWarning, match="no word is in 5 rows or more: 'note'"):
        assert nk.Preparer().fit(table[:4]).dropped_["note"] == "no common words"


def test_columns_that_name_a_row_stay_out():
    numbers = range(600)
    ids = {
        "mail": [f"{WORDS[n % 400]}.{n}@example.com" for n in numbers],
        "key": [f"{n * 2654435761:012x}" for n in numbers],
        "phone": [f"+1 555 {n:04}" for n in numbers],
        "who": [f"Customer {n}" for n in numbers],
    }
    preparer = nk.Preparer().fit(reviews().assign(**ids).drop(columns="y"), reviews()["y"])
    assert preparer.dropped_ == dict.fromkeys(ids, "row id")
    assert "1 score for the target" in preparer.to_frame().loc["note", "action"]


def test_vectors_are_scikit_learns_tf_idf():
    texts = reviews(200)["note"].tolist()
    counts = terms.hashed(texts, False)
    own = terms.Terms.of(counts, np.ones(200), 10**6).vectors(counts)
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=LEAST_ROWS, sublinear_tf=True, smooth_idf=False)
    expected = theirs.fit_transform(texts)
    np.testing.assert_allclose((own @ own.T).toarray(), (expected @ expected.T).toarray(), atol=2e-3)


def test_each_folds_weights_are_a_ridge_regression_on_the_others():
    table = reviews(200)
    X, y = TfidfVectorizer(dtype=np.float32).fit_transform(table["note"]), table["y"].to_numpy() - 0.5
    sizes = np.eye(FOLDS)[np.arange(200) % FOLDS]
    weights = fold_weights(X, sizes, (sizes * y[:, None])[..., None], short=True)
    for fold, held in enumerate(sizes.T):
        others = y[held == 0] - y[held == 0].mean()
        expected = Ridge(0.2, fit_intercept=False).fit(X[held == 0].toarray(), others).coef_
        np.testing.assert_allclose(weights[:, fold, 0], expected, atol=0.01)


def _from_batches(table):
    parts = list(nk.batches(table, "y", size=100))
    return pd.concat([X for X, _ in parts]).sort_index()


@pytest.mark.parametrize("column", ["long", "copied", "short"])
@pytest.mark.parametrize(
    "prepare",
    [
        lambda table: nk.Preparer().fit_transform(table.drop(columns="y"), table["y"]),
        lambda table: nk.Preparer().fit_transform(lazy(table).drop(columns="y"), lazy(table)["y"]).compute(),
        _from_batches,
        lambda table: _from_batches(lazy(table)),
    ],
    ids=["fit_transform", "lazy", "batches", "lazy batches"],
)
def test_a_training_rows_score_knows_nothing_of_its_label(prepare, column):
    table = pd.concat([shuffled(900)] * 3, ignore_index=True) if column == "copied" else shuffled(900)
    table = table.assign(note=titles()["title"], x=np.arange(900) / 7) if column == "short" else table
    assert abs(roc_auc_score(table["y"], prepare(table)["note_score"]) - 0.5) < 0.1


@pytest.mark.parametrize("form", [pd.DataFrame, lazy])
@pytest.mark.parametrize("short", [False, True])
def test_shuffled_labels_give_a_model_at_chance_that_knows_it(form, short):
    train, test = (
        shuffled(900, n).assign(**{"note": titles(900, n)["title"]} if short else {}) for n in (0, 1)
    )
    model = nk.train(form(train), "y", params=TREES | {"learning_rate": 0.1, "max_depth": 1})
    assert log_loss(test["y"], model.predict_proba(test)) < 0.705


@pytest.mark.parametrize(("learner", "grid"), [("xgboost", {"n_estimators": [3]}), ("linear", {"C": [1.0]})])
def test_a_searchs_folds_are_scored_out_of_fold(learner, grid):
    grid = grid | ({"max_depth": [1]} if learner == "xgboost" else {})
    assert nk.search(shuffled(1200), "y", grid, learner=learner, **SEARCH).best_score < 0.72


@pytest.mark.parametrize("how", ["train", "lazy", "search"])
def test_a_groups_own_words_are_not_trusted_for_new_groups(how):
    def authors(seed):
        random, author = np.random.default_rng(seed), np.arange(1000) // 10
        habit = pd.Series(WORDS[random.integers(400, size=(100, 4))].tolist()).str.join(" ")[author]
        note = shuffled(1000, seed)["note"] + " " + habit.to_numpy()
        return pd.DataFrame({"note": note, "author": author, "y": random.integers(2, size=100)[author]})

    stumps, test = {"n_estimators": 6, "max_depth": 1}, authors(1)
    if how == "search":
        grid = {name: [value] for name, value in stumps.items()}
        assert nk.search(authors(0), "y", grid, groups="author", **SEARCH).best_score < 0.85
    else:
        model = nk.train(
            lazy(authors(0)) if how == "lazy" else authors(0), "y", params=stumps, groups="author"
        )
        assert model.scores["train-logloss"] > 0.55
        assert log_loss(test["y"], model.predict_proba(test)) < 0.8


def test_rows_of_no_weight_teach_nothing():
    lies = reviews(900, 2).eval("y = 1 - y").assign(w=0)
    model = nk.train(pd.concat([reviews().assign(w=1), lies]), "y", learner="linear", sample_weight="w")
    assert auc(model, reviews(300, 1)) > 0.95


def test_a_rows_features_are_its_own():
    table = reviews().assign(title=titles(600)["title"])
    preparer = nk.Preparer().fit(table.drop(columns="y"), table["y"])
    odd = pd.DataFrame({"note": [None, "NA", "", "?!", "x" * 10**6], "title": ["007", "7", None, "😀", "\0"]})
    rows = pd.concat([table[:20], odd], ignore_index=True)
    whole = preparer.transform(rows)
    assert np.isfinite(whole).all(axis=None)
    assert whole[20:23].filter(like="note").nunique().max() == whole[20:22].nunique().max() == 1
    with ThreadPoolExecutor(4) as pool, mock.patch.object(terms, "_HASHED", Memo(2000)):
        alone = pd.concat(pool.map(preparer.transform_quietly, [rows[at : at + 1] for at in rows.index]))
    assert_frame_equal(alone, whole, check_exact=True)
    assert_frame_equal(preparer.transform(rows.astype("category")), whole, check_exact=True)
    for copy in (
        nk.Preparer.from_state(json.loads(json.dumps(preparer.to_state()))),
        pickle.loads(pickle.dumps(preparer)),
    ):
        assert_frame_equal(copy.transform(rows), whole, check_exact=True)


def test_a_large_column_is_learnt_from_a_bounded_pick():
    limits = {"_MOST_ROWS": 900, "_MOST_TEXTS": 600, "_ROWS_AT_ONCE": 250}
    with mock.patch.multiple(encoder, **limits), mock.patch.object(terms, "_CHARACTERS_AT_ONCE", 5000):
        for table, low, high in ((reviews(1200), 0.95, 1), (shuffled(1200), 0.42, 0.58)):
            scores = nk.Preparer().fit_transform(table[["note"]], table["y"])["note_score"]
            assert low < roc_auc_score(table["y"], scores) <= high


@pytest.mark.parametrize(
    "options",
    [
        {"params": TREES},
        {"learner": "linear"},
        {"learner": make_pipeline(nk.Preparer(), LogisticRegression())},
        {"target": None},
    ],
    ids=["trees", "linear", "pipeline", "clusters"],
)
def test_the_file_has_no_trace_of_a_rare_word(options):
    """Two tables that differ only in rare words give the same preparation, and neither word is in a file."""
    states = []
    for secret in ("qqwyhj", "jjchqw"):
        table = reviews().assign(title=titles(600)["title"].astype(object))
        table.loc[: LEAST_ROWS - 2, ["note", "title"]] = f"aaa {secret} bas bat bav", f"bas {secret}"
        model = nk.train(table.astype({"title": "category"}), **{"target": "y"} | options)
        with zipfile.ZipFile(model.save("model.nbkit")) as archive:
            members = [archive.read(name) for name in archive.namelist()]
        inner = [zipfile.ZipFile(io.BytesIO(each)) for each in members if each.startswith(b"PK")]
        members += [each.read(name) for each in inner for name in each.namelist()]
        assert not any(secret.encode() in member for member in members)
        assert table["note"][50].encode() not in b"".join(members)
        preparer = model.preparer or model.estimator[0]
        states.append(
            [each.encoder.model.to_state()["hashes"] for each in preparer.plan_.used if each.is_text]
        )
        new = pd.DataFrame({"note": [f"bas {secret}", "bas whhyyq"], "title": [secret, "whhyyq"], "y": 0})
        assert preparer.transform(new).nunique().max() == 1
    assert states[0] == states[1]


def test_a_few_remarks_among_stock_answers_are_not_stored():
    answers = ["I agree with this statement fully", "I do not agree at all"] * 30
    table = pd.DataFrame({"answer": [*answers, "Ask my neighbour qqwyhj about that"], "y": np.arange(61) % 2})
    model = nk.train(table, "y", params=TREES)
    assert (model.predict(table[:60]) == table["y"][:60]).all()
    with zipfile.ZipFile(model.save("model.nbkit")) as archive:
        assert b"qqwyhj" not in archive.read("model.json")


def test_a_model_with_text_is_stored_and_explained():
    table = reviews().assign(x=np.arange(600) % 7)
    model = nk.train(table, "y", params=TREES)
    opened = nk.load_model(model.save("model.nbkit"))
    assert opened.predict_proba(table).equals(model.predict_proba(table))
    assert opened.preparer.format == 2 and opened.importance().index[0] == "note"
    drawn = opened.distributions.columns[0].values
    assert all(text and set(text.split()) <= set(WORDS) for text in drawn) and not set(drawn) & set(
        table["note"]
    )
    assert set(nk.explain(opened, table.iloc[0], samples=256).to_frame()["feature"]) == {"note", "x"}


def test_a_journal_is_shared_only_where_text_changes_nothing():
    def fits_again(table):
        with mock.patch("nbkit.models.training.recipe.differs_from_format_1", return_value=False):
            nk.search(table, "y", {"n_estimators": [2]}, **SEARCH)
        with mock.patch.object(XGBoost, "start", autospec=True, side_effect=XGBoost.start) as start:
            nk.search(table, "y", {"n_estimators": [2]}, **SEARCH)
        return start.called

    assert fits_again(reviews()) and fits_again(titles())
    assert not fits_again(reviews().assign(note=["New York", "San Juan", "La Paz"] * 200))


@pytest.mark.parametrize("kind", ["memory", "lazy"])
def test_a_checkpoint_of_the_first_release_ends_without_text(kind):
    """Release 0.1.0 wrote the checkpoints after 10 rounds, and its finished models' predictions."""
    table = titles(300).assign(note=reviews(300)["note"], x=np.arange(300) % 7)
    data, run = lazy(table) if kind == "lazy" else table, {"params": TREES, "checkpoint": "kept"}
    shutil.copytree(FILES / "format-1-checkpoints-with-text", "kept")
    due = mock.patch.object(Checkpoint, "is_due", lambda self, rounds: rounds == 15)
    with due, mock.patch.object(Checkpoint, "remove"):
        first = nk.train(data, "y", **run)
    second = nk.train(data, "y", **run)
    assert (first.resumed_at, second.resumed_at, second.features) == (10, 15, ["title", "x"])
    then = json.loads((FILES / "format-1-checkpoints-with-text.json").read_text())[kind]
    np.testing.assert_allclose(second.predict(table[:10]), then, rtol=1e-5)
    assert nk.train(table[["note", "y"]], "y", **run).features == ["note"]


def test_a_new_checkpoint_resumes_only_with_its_own_text_setting():
    table, run = reviews().assign(x=np.arange(600) % 7), {"params": TREES, "checkpoint": "kept"}
    with mock.patch.object(Checkpoint, "remove"):
        with mock.patch.object(Checkpoint, "is_due", lambda self, rounds: rounds == 10):
            nk.train(table, "y", prepare={"text": None}, **run)
            whole = nk.train(table, "y", **run)
        resumed = nk.train(table, "y", **run)
    assert (whole.resumed_at, resumed.resumed_at) == (0, 10)
    assert resumed.predict_proba(table).equals(whole.predict_proba(table))
