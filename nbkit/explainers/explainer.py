"""`explain` and `Explainer`: LIME and Shapley values for any model, on raw rows."""

from collections.abc import Callable, Collection, Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pandas as pd

from nbkit.annotations import RowsLike
from nbkit.data.columns.distributions import Distributions
from nbkit.display import Displayable
from nbkit.errors import MAX_SEED, InputError, counted, listing, require_whole, unknown
from nbkit.explainers.background import Background, background_for
from nbkit.explainers.explanation import Explanation
from nbkit.explainers.predictors import ModelLike
from nbkit.explainers.request import Request
from nbkit.files import PathLike
from nbkit.learners.problem import label_position

if TYPE_CHECKING:
    from lime.lime_tabular import LimeTabularExplainer

# An array or a list has no column names, so its values must be in the training columns' order.
RowsOrArray: TypeAlias = RowsLike | np.ndarray | Sequence[Any]
TrainingRows: TypeAlias = pd.DataFrame | np.ndarray


DEFAULT_SAMPLES = {"fast": 2**14, "lime": 5000}
_METHODS = ("lime", "shapley")
_LIME_FEATURES, _SHAPLEY_SAMPLES = 10, 2**11
_FEWEST_SAMPLES = 64
_USUAL_CELLS, _MOST_CELLS = 2**24, 2**27


def explain(
    model: ModelLike,
    rows: RowsOrArray,
    *,
    data: TrainingRows | None = None,
    method: str = "lime",
    label: Hashable | None = None,
    features: int | None = None,
    samples: int | None = None,
    seed: int = 0,
    engine: str = "fast",
    categorical: Collection[Hashable] = (),
    **lime_options: object,
) -> Explanation:
    """Explain a model's prediction for one row, or for each of many.

    Parameters
    ----------
    model : Model, fitted estimator or function
        The model to explain. A function takes a table and returns values or class probabilities.
    rows : DataFrame, Series, dict or array
        The rows to explain. A Series or a dict is one row. An array has the columns in training order.
    data : DataFrame or array, default None
        The training rows, which say what a typical row is. An nbkit `Model` needs none.
    method : {"lime", "shapley"}, default "lime"
        ``"lime"`` weighs conditions such as ``age > 48``, and is quick for any model. ``"shapley"`` gives
        contributions that add up to the output: exact for boosters and linear models, and otherwise sampled.
    label : class or cluster, default None
        The output to explain. ``None`` takes the one predicted for each row.
    features : int, default None
        How many features each row's explanation keeps. ``None`` means 10 for LIME, and all for Shapley.
    samples : int, default None
        How many samples the model scores; more give smaller errors. ``None`` means 16,384 in all for LIME's
        fast engine, which rounds up to a power of two, 5,000 a row for lime, and 2,048 a row for Shapley.
    seed : int, default 0
        Seeds the samples. The same seed gives a row the same explanation in any call.
    engine : {"fast", "lime"}, default "fast"
        ``"fast"`` scores one set of samples for all rows. ``"lime"`` runs the lime package on each row.
    categorical : collection of column names, default ()
        Columns of `data` whose numbers are codes for categories, and so are not binned.
    **lime_options
        With ``engine="lime"``: options of ``LimeTabularExplainer`` and its ``explain_instance``.

    Examples
    --------
    >>> import nbkit as nk
    >>> iris = nk.example("iris")
    >>> model = nk.train(iris, "target")
    >>> nk.explain(model, iris.iloc[0]).sentences()[0]
    '“petal length (cm) ≤ 1.6” raises the probability of setosa by ...'
    """
    explainer = Explainer(model, data, categorical=categorical)
    return explainer.explain(
        rows,
        method=method,
        label=label,
        features=features,
        samples=samples,
        seed=seed,
        engine=engine,
        **lime_options,
    )


class Explainer(Displayable):
    """Explains a model's predictions. It keeps its scored samples, so each further row is quick.

    Parameters
    ----------
    model : Model, fitted estimator or function
        The model to explain. A function takes a table and returns values or class probabilities.
    data : DataFrame or array, default None
        The training rows. Only their bins and frequencies are ever saved. An nbkit `Model` needs none.
    categorical : collection of column names, default ()
        Columns of `data` whose numbers are codes for categories, and so are not binned.

    Examples
    --------
    >>> import nbkit as nk
    >>> table = nk.example("diabetes")[["bmi", "bp"]]
    >>> explainer = nk.Explainer(lambda rows: 3 * rows["bmi"], table)
    >>> explainer.explain(table.max()).terms()[0].weight > 0
    True
    """

    _view = "explainers.explainer"

    def __init__(
        self, model: ModelLike, data: TrainingRows | None = None, *, categorical: Collection[Hashable] = ()
    ) -> None:
        self._set_up(model, background_for(model, data, categorical))

    def _set_up(self, model: Any, background: Background) -> None:
        self.model = model
        self._background = background
        self._predictor = background.predictor(model)

    @property
    def distributions(self) -> Distributions:
        """The bins and frequencies from which samples are drawn."""
        return self._background.encoding.distributions

    def explain(
        self,
        rows: RowsOrArray,
        *,
        method: str = "lime",
        label: Hashable | None = None,
        features: int | None = None,
        samples: int | None = None,
        seed: int = 0,
        engine: str = "fast",
        **lime_options: object,
    ) -> Explanation:
        """Explain one row or many.

        Parameters
        ----------
        rows : DataFrame, Series, dict or array
            The rows to explain. A Series or a dict is one row. An array has the columns in training order.
        method : {"lime", "shapley"}, default "lime"
            ``"lime"`` weighs conditions such as ``age > 48``, and is quick for any model. ``"shapley"`` gives
            contributions that add up to the output: exact for boosters and linear models, and otherwise sampled.
        label : class or cluster, default None
            The output to explain. ``None`` takes the one predicted for each row.
        features : int, default None
            How many features each row's explanation keeps. ``None`` means 10 for LIME, and all for Shapley.
        samples : int, default None
            How many samples the model scores; more give smaller errors. ``None`` means 16,384 in all for LIME's
            fast engine, which rounds up to a power of two, 5,000 a row for lime, and 2,048 a row for Shapley.
        seed : int, default 0
            Seeds the samples. The same seed gives a row the same explanation in any call.
        engine : {"fast", "lime"}, default "fast"
            ``"fast"`` scores one set of samples for all rows. ``"lime"`` runs the lime package on each row.
        **lime_options
            With ``engine="lime"``: options of ``LimeTabularExplainer`` and its ``explain_instance``.
        """
        if method not in list(_METHODS):
            raise unknown("method", method, _METHODS)
        encoding = self._background.encoding
        options: dict[str, Any] = {"num_features": features, "num_samples": samples, **lime_options}
        features, checked = options["num_features"], _lime_samples if method == "lime" else _shapley_samples
        samples = checked(options["num_samples"], engine, len(encoding.columns), lime_options)
        if features is not None:
            require_whole("features", features, 1, expected="a whole number, at least 1")
        require_whole("seed", seed, 0, MAX_SEED)
        if not callable(self.model):  # An estimator may have been refitted since, to other classes.
            self._set_up(self.model, self._background)
        wanted = None if label is None else label_position(label, self._predictor.labels)
        request = Request(self.model, self._background, self._predictor, encoding.encode(rows), wanted, seed)
        if method == "shapley":
            return request.shapley(features, samples)
        return request.lime(features or _LIME_FEATURES, samples, lime_options if engine == "lime" else None)

    def to_lime(
        self, *, seed: int = 0, **lime_options: object
    ) -> tuple["LimeTabularExplainer", Callable[[np.ndarray], np.ndarray]]:
        """Return a ``LimeTabularExplainer`` with these bins, and the prediction function to give it.

        Both take rows as `encode` returns them.

        Parameters
        ----------
        seed : int, default 0
            Seeds the samples that lime draws.
        **lime_options
            Passed to the constructor of ``LimeTabularExplainer``, such as ``kernel_width``.
        """
        from nbkit.explainers.lime.lime_engine import lime_explainer, lime_function

        encoding, predictor = self._background.encoding, self._predictor
        mode = "classification" if predictor.labels else "regression"
        return lime_explainer(encoding, predictor, seed, lime_options, mode), lime_function(predictor)

    def encode(self, rows: RowsOrArray) -> np.ndarray:
        """Turn raw rows into lime's floats: a vector for one row, else a matrix.

        Parameters
        ----------
        rows : DataFrame, Series, dict or array
            Raw rows, as for `explain`. Categories become codes; one that training did not see is an error.
        """
        encoding = self._background.encoding
        encoded = encoding.encode(rows)
        if encoded.unknown:
            names = listing(encoding.names[list(encoded.unknown)])
            raise InputError(f"There is no code for the unseen categories in {names}. Use explain().")
        return encoded.values[:, 0] if len(encoded.index) == 1 else encoded.values.T

    def to_frame(self) -> pd.DataFrame:
        """Return a line per bin, category and gap of training: its `feature`, `condition` and `share`."""
        lines = [
            (column.name, text, count / column.counts.sum())
            for column in self._background.encoding.columns
            for text, count in zip(column.level_names(), column.counts, strict=True)
            if count
        ]
        return pd.DataFrame(lines, columns=["feature", "condition", "share"])

    def save(self, path: PathLike, *, include_rows: bool = False) -> Path:
        """Write the model and the distributions as one file, whole or not at all, and return its path.

        Parameters
        ----------
        path : str or Path
            The file to write. An existing one is replaced.
        include_rows : bool, default False
            Allow a model that holds training rows, such as an SVM. Otherwise saving one is an error.
        """
        from nbkit.explainers.storage import save_explainer

        save_explainer(path, self.model, self._background, include_rows)
        return Path(path).expanduser()

    @classmethod
    def load(cls, path: PathLike, trusted: bool = False) -> Self:
        """Open a saved explainer.

        Parameters
        ----------
        path : str or Path
            A file that `save` wrote.
        trusted : bool, default False
            Allow a file that holds a function or a user's class. Opening such a file can run any code.
        """
        from nbkit.explainers.storage import load_explainer

        explainer = cls.__new__(cls)
        explainer._set_up(*load_explainer(path, trusted))
        return explainer

    def __repr__(self) -> str:
        name = getattr(self.model, "__name__", type(self.model).__name__)
        columns = counted(len(self.distributions.columns), "column")
        return f"Explainer of {name}: {self._predictor.task}, {columns}"

    def __getstate__(self) -> tuple[Any, Distributions, bool]:
        return self.model, self.distributions, self._background.takes_array

    def __setstate__(self, state: tuple[Any, Distributions, bool]) -> None:
        self._set_up(state[0], Background(*state[1:]))


def _lime_samples(samples: int | None, engine: str, columns: int, lime_options: dict[str, Any]) -> int:
    if engine not in list(DEFAULT_SAMPLES):
        raise unknown("engine", engine, DEFAULT_SAMPLES)
    if engine == "fast" and lime_options:
        raise InputError(
            f"The fast engine has no option {listing(lime_options)}. Its options are label, features, "
            "samples and seed; those of lime need engine='lime'."
        )
    if samples is None:
        affordable = 2 ** max((_USUAL_CELLS // columns).bit_length() - 1, 10)
        samples = min(DEFAULT_SAMPLES[engine], affordable) if engine == "fast" else DEFAULT_SAMPLES[engine]
    samples = _whole_samples(samples)
    return _within_limit(2 ** (samples - 1).bit_length() if engine == "fast" else samples, columns)


def _shapley_samples(samples: int | None, engine: str, columns: int, lime_options: dict[str, Any]) -> int:
    if given := [*(["engine"] if engine != "fast" else []), *lime_options]:
        raise InputError(
            f"method='shapley' has no option {listing(given)}. Its options are label, features, samples and seed."
        )
    return _SHAPLEY_SAMPLES if samples is None else _within_limit(_whole_samples(samples), columns)


def _whole_samples(samples: int) -> int:
    return require_whole(
        "samples", samples, _FEWEST_SAMPLES, expected=f"a whole number, at least {_FEWEST_SAMPLES}"
    )


def _within_limit(samples: int, columns: int) -> int:
    if samples * columns > _MOST_CELLS:
        raise InputError(
            f"{samples:,} samples of {counted(columns, 'column')} are over {_MOST_CELLS:,} values. "
            f"Pass samples={2 ** ((_MOST_CELLS // columns).bit_length() - 1)} or fewer."
        )
    return samples
