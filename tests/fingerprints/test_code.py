"""Code counts by what it does and uses, not by where or how it is written."""

import importlib
import os
import subprocess
import sys
import textwrap

import pytest

from nbkit.fingerprints import Unfingerprintable, fingerprint, library_versions

NOTEBOOK = """
import collections, dataclasses, enum, functools, logging, os, re, typing
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import fbeta_score, get_scorer, make_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBClassifier

LIMIT = 10
AGE = 30
UNUSED = "unused"
WORDS = {"one", "two", "three"}
PATTERN = re.compile("a+")
log = logging.getLogger("mine")
Point = collections.namedtuple("Point", "x y")
T = typing.TypeVar("T")

class Mode(enum.Enum):
    FAST = "fast"

@dataclasses.dataclass(frozen=True)
class Settings:
    depth: int | None = 3
    names: typing.Optional[list[str]] = dataclasses.field(default_factory=list)

@functools.cache
def cached(x):
    return x * 11

def even(n):
    return n == 0 or odd(n - 1)

def odd(n):
    return n != 0 and even(n - 1)

def helper(x, power=2, *, shift=0):
    "A docstring."
    log.info("called")
    try:
        return [np.clip(v, a_min=0, a_max=LIMIT) ** power for v in x if v not in {"p", "q"}]
    except KeyError:
        return even(x), cached(x), WORDS, PATTERN, x.query("age > @AGE")

def scaled(factor):
    return lambda x: x * factor

class Base(TransformerMixin, BaseEstimator, typing.Generic[T]):
    offset = 5
    @property
    def size(self):
        return 12
    @staticmethod
    def static():
        return 13

class Mine(Base):
    def __init__(self, k=1):
        super().__init__()
        self.k = k
        self.rule = lambda x: x - 14
    def __getstate__(self):
        return {"k": self.k}
    def fit(self, X, y=None, sample_weight=None):
        return self
    def transform(self, X):
        return helper(X) + 15

X = np.arange(40.0).reshape(20, 2)
value = [
    make_pipeline(Mine(k=2), FunctionTransformer(np.log1p), XGBClassifier(max_depth=4, custom=16)),
    RandomForestClassifier(2, random_state=0).fit(X, X[:, 0] > 17),
    XGBClassifier(n_estimators=2, n_jobs=1).fit(X, X[:, 0] > 18),
    make_scorer(fbeta_score, beta=0.5), get_scorer("roc_auc"),
    KFold(3, shuffle=True, random_state=np.random.RandomState(19)), np.random.default_rng(21),
    functools.partial(helper, power=22), scaled(23), Settings(), Mode.FAST, Point(24, 0),
    Mine(k=25).fit, np.vectorize(scaled(26)),
]
"""


def run(source, file="<cell 1>"):
    namespace = {"__name__": "__main__"}
    exec(compile(textwrap.dedent(source), file, "exec"), namespace)
    return namespace["value"]


@pytest.fixture(scope="module")
def original():
    return fingerprint(run(NOTEBOOK))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(("LIMIT = 10", "LIMIT = 10.0"), ("AGE = 30", "AGE = 31"), ('"three"', '"four"'), ('"a+"', '"a*"')),
        *(('"fast"', '"quick"'), ("None = 3", "None = 4"), ("factory=list", "factory=tuple"), ("x y", "y x")),
        *(("* 11", "* 12"), ("n != 0", "n > 0"), ("power=2,", "power=3,"), ("shift=0", "shift=1")),
        *(("a_min=0, a_max=", "a_max=0, a_min="), ('"q"', '"r"'), ("KeyError", "IndexError")),
        *(
            ("offset = 5", "offset = 6"),
            ("return 12", "return 0"),
            ("return 13", "return 0"),
            ("- 14", "+ 14"),
        ),
        *(("+ 15", "+ 0"), ("k=2)", "k=3)"), ("log1p", "expm1"), ("depth=4", "depth=5"), ("=16", "=0")),
        *(
            ("> 17", "> 7"),
            ("> 18", "> 28"),
            ("beta=0.5", "beta=2"),
            ("roc_auc", "accuracy"),
            ("(19)", "(0)"),
        ),
        *(("(21)", "(0)"), ("=22", "=0"), ("(23)", "(0)"), ("(24", "(0"), ("=25", "=0"), ("(26)", "(0)")),
    ],
)
def test_an_edit_that_matters_shows(original, old, new):
    assert NOTEBOOK.count(old) == 1
    assert fingerprint(run(NOTEBOOK.replace(old, new))) != original


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    try:\n", "    # A comment.\n\n    try:  # Another.\n"),
        ("A docstring.", "Other words."),
        ('    "A docstring."\n', ""),
        ("np.clip(v, ", "np.clip(  # Why.\n v,\n"),
        ('"unused"', '"still unused"'),
        ("import numpy as np", "np = __import__('numpy')"),
    ],
)
def test_an_edit_that_does_not_matter_does_not_show(original, old, new):
    assert old in NOTEBOOK
    assert fingerprint(run(NOTEBOOK.replace(old, new), "<cell 9>")) == original


def test_another_process_agrees(original):
    script = f"{NOTEBOOK}\nfrom nbkit.fingerprints import fingerprint\nprint(fingerprint(value))"
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip()
        == original
    )


def test_a_random_state_that_was_used_has_changed():
    import numpy as np

    for state in (np.random.RandomState(0), np.random.default_rng(0)):
        before = fingerprint(state)
        state.normal()
        assert fingerprint(state) != before


@pytest.mark.parametrize(
    ("source", "sees_the_rest"),
    [
        ("import mine.tools\ndef value(): return mine.tools.used()", False),
        ("from mine.tools import used\ndef value(): return used()", False),
        ("def value():\n from mine.tools import used\n return used()", False),
        ("def value():\n import mine.tools\n return mine.tools.used()", True),
        ("from mine import tools\ndef value(): return getattr(tools, 'used')()", True),
    ],
)
def test_the_users_modules_count_by_their_code(tmp_path, monkeypatch, source, sees_the_rest):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "mine").mkdir()

    def with_module(size, other):
        (tmp_path / "mine/tools.py").write_text(f"SIZE = {size}\ndef used(): return SIZE\nother = {other}")
        importlib.invalidate_caches()
        try:
            return fingerprint(run(source))
        finally:
            del sys.modules["mine"], sys.modules["mine.tools"]

    assert with_module(1, 1) == with_module(1, 1) != with_module(2, 1)
    assert (with_module(1, 1) != with_module(1, 2)) == sees_the_rest


def test_environment_variables_that_code_names_count(monkeypatch):
    function = run("import os\ndef value(): return os.environ.get('NBKIT_REGION')")
    before = fingerprint(function)
    monkeypatch.setenv("NBKIT_OTHER", "1")
    assert fingerprint(function) == before
    monkeypatch.setenv("NBKIT_REGION", "north")
    assert fingerprint(function) != before


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def value(): return globals()['x']", "globals"),
        ("def value(): return eval('x')", "eval"),
        ("import threading\nlock = threading.Lock()\ndef value(): return lock", "lock: cannot fingerprint"),
        ("import numpy\nvalue = numpy.frompyfunc(lambda x: x, 1, 1)", "does not show"),
    ],
)
def test_code_that_hides_what_it_uses_is_refused(source, cause):
    with pytest.raises(Unfingerprintable, match=cause):
        fingerprint(run(source))


def test_library_versions_count(monkeypatch):
    import sklearn
    from sklearn.model_selection import KFold

    assert library_versions()["sklearn"] == sklearn.__version__
    before = fingerprint(KFold(3))
    monkeypatch.setattr(sklearn, "__version__", "99")
    assert fingerprint(KFold(3)) != before


def test_importing_loads_no_heavy_library():
    script = (
        "import sys; from nbkit.fingerprints import *; fingerprint([1, print]); library_versions();"
        "print({'pandas', 'numpy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
