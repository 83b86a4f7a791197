"""The scikit-learn transformer that turns a raw table into a learner's input."""

import copy
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array

from nbkit.annotations import Estimator, RowsLike, Table
from nbkit.data.columns.summaries import ColumnSummary, summarize_columns
from nbkit.data.columns.values import as_numbers
from nbkit.data.frames import as_pandas, as_rows, is_lazy, require_columns, require_frame
from nbkit.data.lazy.hashing import row_hashes
from nbkit.data.lazy.passes import header, mapped
from nbkit.data.lazy.scanning import scan
from nbkit.display import Displayable
from nbkit.errors import FormatError, InputError, unknown, warn
from nbkit.files import check_format_version
from nbkit.plain import name_from_json, name_to_json, plain_setting
from nbkit.preparation.encoders.base import Surprises
from nbkit.preparation.fitting import fit_plan
from nbkit.preparation.plan import ColumnPlan, Plan
from nbkit.preparation.reporting import fit_notes, plan_table, transform_note
from nbkit.preparation.settings import Settings
from nbkit.preparation.supervision import RowKeys, Supervision

_FORMAT = 2
_CLASSES = "__nbkit_classes__"


class UnfittedError(InputError, NotFittedError):
    """A preparer that is used before `fit`."""


class Preparer(Displayable, TransformerMixin, BaseEstimator):
    """Prepare a raw table for a learner, from the statistics of the training rows alone.

    Constant and empty columns and row ids are dropped, and dates and text become numeric features.
    `to_frame` says what happened to each column.

    Parameters
    ----------
    impute : {"median", "mean", "mode"}, number, scikit-learn imputer or None, default "median"
        How to fill gaps in numbers. Categories get their mode, or "(missing)" if this is a number or
        most of their rows are gaps.
    indicators : bool, default False
        Add a 0/1 column for each column that has gaps in training. A column of one value and gaps always
        gets one when gaps are filled.
    scale : bool, default True
        Standardize numbers to mean 0 and deviation 1. Otherwise only a column that 32-bit floats would
        blur is rescaled.
    outliers : {"clip", "replace"} or None, default None
        Move outliers to the nearest fence, or treat them as gaps.
    fence : float, default 3.0
        How many interquartile ranges beyond the quartiles the outliers begin.
    discretize : {"width", "quantile", "mdlp"} or None, default None
        Replace numbers by the numbers of their bins. ``"mdlp"`` needs the classes `y`.
    bins : int, default 5
        How many bins ``"width"`` and ``"quantile"`` make.
    encode : {"onehot", "ordinal", "native"} or None, default "onehot"
        Give categories as 0/1 columns, as codes, as pandas categoricals, or as text.
    max_categories : int, default None
        Keep at most this many of a column's commonest categories: 100 for one-hot, else 5,000.
    text : "auto" or None, default "auto"
        Turn free text and untidy categories into topics and, given `y`, scores for the target. ``None`` drops
        free text, and treats all categories alike.
    keep : list of column names, default None
        Columns to use even if they look like row ids or are constant. Untidy categories stay categories.

    Examples
    --------
    >>> import pandas as pd, nbkit as nk
    >>> rows = pd.DataFrame({"age": [20, None, 40], "plan": ["basic", "pro", None], "site": "web"})
    >>> nk.Preparer(scale=False).fit_transform(rows)
        age  plan=basic  plan=pro  plan=(other)
    0  20.0           1         0             0
    1  30.0           0         1             0
    2  40.0           1         0             0
    """

    _view = "data.preparer"
    text: str | None = "auto"  # For pickles, which hold only another value.

    def __init__(
        self,
        *,
        impute: str | float | Estimator | None = "median",
        indicators: bool = False,
        scale: bool = True,
        outliers: str | None = None,
        fence: float = 3.0,
        discretize: str | None = None,
        bins: int = 5,
        encode: str | None = "onehot",
        max_categories: int | None = None,
        text: str | None = "auto",
        keep: Iterable[Hashable] | None = None,
    ) -> None:
        self.impute = impute
        self.indicators = indicators
        self.scale = scale
        self.outliers = outliers
        self.fence = fence
        self.discretize = discretize
        self.bins = bins
        self.encode = encode
        self.max_categories = max_categories
        self.text = text
        self.keep = keep

    def check_settings(self) -> Settings:
        """Raise the error that `fit` would raise for a bad argument."""
        return Settings.checked(self.get_params(deep=False))

    def fit(self, X: Table | np.ndarray, y: ArrayLike | None = None) -> Self:
        """Learn from the training rows, and warn of the columns that are left out.

        To train on text, prepare these rows with `fit_transform`: `transform` scores them as if they were new.

        Parameters
        ----------
        X : DataFrame, dask frame or array
            The training rows, without the target.
        y : array, default None
            Each row's target. Text is scored for it, and ``discretize="mdlp"`` needs it.
        """
        if notes := self.fit_quietly(X, y).notes_:
            warn(" ".join(notes))
        return self

    def fit_quietly(self, X: Any, y: Any = None) -> Self:
        """Fit without a warning. For rows in memory, `y` may be a whole `Supervision`."""
        if is_lazy(X):
            return self._fit_lazily(X, y)
        X = as_pandas(X)
        rows = require_frame(X if isinstance(X, pd.DataFrame | str) else _numbered(X))
        return self._adopt(self._planned(summarize_columns(rows), rows, y), by_position=rows is not X)

    def _fit_lazily(self, X: Any, y: Any) -> Self:
        settings, has_labels = self.check_settings(), may_have_text(header(X))
        scores_text = settings.text and has_labels and hasattr(y, "npartitions") and y.ndim == 1
        if y is None or not (scores_text or settings.discretize == "mdlp"):
            found = scan(X, "Fitting the preparation")
            return self.fit_summaries(found.features(), found.sample.rows)
        if not hasattr(y, "npartitions"):
            raise InputError("For a lazy table, y must be one of its columns, as in fit(X, data['label']).")
        found = scan(X.assign(**{_CLASSES: y}), "Fitting the preparation")
        rows = found.sample.rows.drop(columns=_CLASSES)
        known = Supervision(found.sample.rows[_CLASSES], keys=keys_by_content(rows))
        return self.fit_summaries(found.features(_CLASSES), rows, known)

    def fit_summaries(self, summaries: Iterable[ColumnSummary], rows: pd.DataFrame, y: Any = None) -> Self:
        """Fit on a table's column summaries. Only text, a user's imputer and MDLP need `rows`, a sample of it."""
        return self._adopt(self._planned(summaries, rows, y), by_position=False)

    def _planned(self, summaries: Iterable[ColumnSummary], rows: pd.DataFrame, y: Any) -> Plan:
        known = y if isinstance(y, Supervision) else Supervision(y)
        return fit_plan(summaries, self.check_settings(), rows, known)

    def set_spares(self, wanted: bool) -> Self:
        """Give or deny each categorical that training would leave missing a spare category for those rows."""
        has_changed = self._fitted_plan().set_spares(wanted)
        return self._adopt(self.plan_, self._by_position) if has_changed else self

    def transform(self, X: RowsLike | np.ndarray) -> pd.DataFrame:
        """Prepare rows. One warning covers unseen categories and columns that arrive empty.

        Parameters
        ----------
        X : DataFrame, dask frame, array, or one row as a Series or a dict
            An array gives an array. A dask frame gives a dask frame, whose partitions warn as they are computed.
        """
        if is_lazy(X):
            return mapped(X, copy.copy(self).transform)  # A copy, which a later fit cannot change.
        surprises = Surprises()
        prepared = self._apply(X, surprises)
        if note := transform_note(surprises, self.plan_):
            warn(note)
        return prepared

    def transform_quietly(self, X: Any, keys: RowKeys | None = None) -> Any:
        """Transform without a warning, on any thread. Training rows need the `keys` that they had in `fit`."""
        return (
            mapped(X, copy.copy(self).transform_quietly) if is_lazy(X) else self._apply(X, Surprises(), keys)
        )

    def transform_by_content(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Quietly transform some of the training rows, which had `keys_by_content` in `fit`."""
        return self.transform_quietly(rows, keys_by_content(rows) if self.text_columns_ else None)

    def fit_transform(self, X: Table | np.ndarray, y: ArrayLike | None = None) -> pd.DataFrame:
        """Fit on the training rows, and prepare them.

        Parameters
        ----------
        X : DataFrame, dask frame or array
            The training rows, without the target.
        y : array, default None
            Each row's target. Text is scored for it out of fold, and ``discretize="mdlp"`` needs it.
        """
        if is_lazy(X):
            return mapped(X, copy.copy(self.fit(X, y)).transform_by_content)
        X = as_pandas(X)
        return self.fit(X, y).transform_training(X)

    def transform_training(self, X: Any, keys: RowKeys | None = None) -> Any:
        """Transform all the rows that it was fitted on, whose rare categories and gaps are no surprise."""
        surprises = Surprises()
        prepared = self._apply(X, surprises, keys or RowKeys.apart(self.plan_.rows))
        if note := transform_note(
            Surprises(infinite=surprises.infinite, unread=surprises.unread), self.plan_
        ):
            warn(note)
        return prepared

    def with_numbers(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return raw rows in which the numbers that training held as text are numbers.

        Parameters
        ----------
        rows : DataFrame
            Rows with the `columns_used_`.
        """
        rows = rows.copy(deep=False)
        for column in self._fitted_plan().used:
            if getattr(column.encoder, "from_text", False):
                rows[column.name] = as_numbers(rows[column.name], strict=False, decorated=True)
        return rows

    def get_feature_names_out(self, input_features: Iterable[str] | None = None) -> np.ndarray:
        """Return the output columns' names, as text."""
        inputs = [column.name for column in self._fitted_plan().columns]
        given = inputs if input_features is None else list(input_features)
        if len(given) != len(inputs):
            raise InputError(f"input_features should have length equal to {len(inputs)}, not {len(given)}.")
        if hasattr(self, "feature_names_in_") and given != inputs:
            raise InputError("input_features is not equal to feature_names_in_.")
        names = self.plan_.sources_named(dict(zip(inputs, given, strict=True)))
        return np.array([str(name) for name in names], dtype=object)

    def to_frame(self) -> pd.DataFrame:
        """Report on each input column: ``kind, gaps, outliers, outputs, action``."""
        return plan_table(self._fitted_plan(), self.check_settings().scale)

    @property
    def format(self) -> int:
        """The oldest format of model files that can hold it."""
        return max(column.format for column in self._fitted_plan().columns)

    @property
    def text_columns_(self) -> list[Hashable]:
        """The input columns that are known by their words."""
        return [column.name for column in self._fitted_plan().used if column.is_text]

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the usual `text`, since stored digests of preparers were taken without it."""
        return {
            key: value for key, value in super().__getstate__().items() if key != "text" or value != "auto"
        }

    def to_state(self) -> dict[str, Any]:
        """Return what was fitted as JSON data. A user's own imputer is not in it: store `imputer_` too."""
        plan, settings = self._fitted_plan(), self.check_settings()
        params = self.get_params(deep=False) | {"keep": [name_to_json(k) for k in settings.keep] or None}
        if settings.imputer is not None:
            params["impute"] = "mode"
        del params["text"]  # Format 1 has no such parameter.
        return {
            "format": self.format,
            "params": plain_setting(params),
            "own_imputer": plan.imputer is not None,
            "by_position": self._by_position,
            "rows": plan.rows,
            "columns": [column.to_state() for column in plan.columns],
        } | ({} if settings.text else {"text": None})

    @classmethod
    def from_state(cls, state: dict[str, Any], imputer: Any = None) -> Self:
        """Rebuild a fitted preparer from `to_state` and, if it had one, its fitted `imputer_`."""
        check_format_version(state.get("format"), _FORMAT, "The stored preparation")
        if state.get("own_imputer") and imputer is None:
            raise FormatError("The stored preparation needs the imputer that was fitted with it.")
        try:
            keep = state["params"]["keep"]
            preparer = cls(**state["params"] | {"keep": keep and [name_from_json(name) for name in keep]})
            preparer.text = state.get("text", "auto")
            plan = Plan([ColumnPlan.from_state(column) for column in state["columns"]], state["rows"])
            if state["own_imputer"]:
                preparer.impute = plan.imputer = imputer
            return preparer._adopt(plan, state["by_position"])
        except (KeyError, TypeError, ValueError) as error:
            raise FormatError(f"The stored preparation is damaged ({error!r}).") from error

    def _adopt(self, plan: Plan, by_position: bool) -> Self:
        names = [column.name for column in plan.columns]
        self.plan_, self.imputer_, self._by_position = plan, plan.imputer, by_position
        self.n_features_in_ = len(names)
        self.columns_used_ = [column.name for column in plan.used]
        self.source_columns_ = plan.sources
        self.states_ = dict(zip(plan.sources, (n for c in plan.used for n in c.states), strict=True))
        self.dropped_ = {column.name: column.dropped for column in plan.columns if column.dropped}
        self.notes_ = fit_notes(plan)
        self.__dict__.pop("feature_names_in_", None)
        if not by_position and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _apply(self, X: Any, surprises: Surprises, keys: RowKeys | None = None) -> Any:
        plan, X = self._fitted_plan(), as_pandas(X)
        first = X[0] if isinstance(X, list) and X else None
        named = isinstance(X, pd.DataFrame | pd.Series | Mapping | str) or isinstance(first, Mapping)
        rows = as_rows(X) if named else _numbered(X)
        if self._by_position or not named:
            if rows.shape[1] != self.n_features_in_:
                expected = f"Preparer is expecting {self.n_features_in_} features as input"
                raise InputError(f"X has {rows.shape[1]} features, but {expected}.")
            rows = rows.set_axis([column.name for column in plan.columns], axis=1)
        require_columns(rows, self.columns_used_)
        prepared = plan.apply(rows, surprises, keys)
        return prepared if named else prepared.to_numpy(copy=True)

    def _fitted_plan(self) -> Plan:
        if not hasattr(self, "plan_"):
            raise UnfittedError("This Preparer is not fitted yet. Call fit with the training rows first.")
        return self.plan_

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def may_have_text(rows: pd.DataFrame) -> bool:
    """Say whether any column has a dtype that can hold text."""
    return any(dtype.kind in "OUS" for dtype in rows.dtypes)


def keys_by_content(rows: pd.DataFrame) -> RowKeys:
    """Keys for rows that will come again in any order."""
    return RowKeys(row_hashes(rows))


def _numbered(X: Any) -> pd.DataFrame:
    """Name the columns of an array as scikit-learn does."""
    try:
        array = np.array(X, dtype=object) if isinstance(X, list) else X  # Keeps numbers beside text numbers.
        array = check_array(array, dtype=None, ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected a DataFrame or a dense 2-D array. {error}") from error
    return pd.DataFrame(array, columns=[f"x{position}" for position in range(array.shape[1])])


SETTING_NAMES = tuple(Preparer().get_params())
# The argument ``prepare=``: a preparer, changes to its usual settings, or ``False`` for none.
PrepareLike = Preparer | Mapping[str, Any] | bool


def preparer_from(prepare: Any, usual: Mapping[str, Any]) -> Preparer | None:
    """A new, unfitted preparer for the argument ``prepare=``, or ``None`` if that switches it off."""
    if not isinstance(prepare, Mapping | Preparer | bool | None):
        raise InputError(f"prepare takes a Preparer, a dict of its settings, or False; not {prepare!r}.")
    if prepare is False or isinstance(prepare, Preparer):
        return clone(prepare) if prepare else None
    given = prepare if isinstance(prepare, Mapping) else {}
    for name in set(given).difference(SETTING_NAMES):
        raise unknown("preparation setting", name, SETTING_NAMES)
    return Preparer(**{**usual, **given})
