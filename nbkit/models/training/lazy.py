"""The rows of a dask frame: the learner trains on all of them, and samples serve for the curves and summaries."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from sklearn.base import clone

from nbkit.data.frames import is_lazy, require_column
from nbkit.data.lazy.passes import header
from nbkit.data.lazy.scanning import Scan, sample_of, scan, target_values
from nbkit.data.splitting.detection import Evidence
from nbkit.data.splitting.holdout import examined, lazy_structure, open_kinds
from nbkit.data.splitting.split import split
from nbkit.data.splitting.structure import PartRecord, without_record
from nbkit.errors import InputError, warn
from nbkit.learners.predictions import Rows
from nbkit.models.inputs import labelled, require_share, require_weight_column, validation_rows
from nbkit.models.training.options import TrainingSet, TrainOptions
from nbkit.models.training.pages import lazy_keys, paged
from nbkit.models.training.recipe import Recipe
from nbkit.models.training_span import TrainingSpan

_VALIDATION_ROWS = 200_000


@contextmanager
def lazy_training_set(data: Any, draft: Recipe, options: TrainOptions) -> Iterator[TrainingSet]:
    """Write the prepared rows to disk in two passes, after one more if rows are held out."""
    target, weight = options.target, options.weight
    draft.check()
    if not draft.adapter.reads_pages(draft.estimator):
        learner = draft.name if draft.rounds is None else "another booster, updater or tree_method"
        raise InputError(
            f"Only XGBoost's usual 'hist' trees train on a lazy table, not {learner}. Feed a learner with "
            "nk.batches(data, target, size=...), or train on a sample: data.sample(frac=0.01).compute()."
        )
    require_column(header(data), target, "target")
    require_weight_column(header(data), weight)
    validation = options.validation_for(draft)
    own_table = isinstance(validation, pd.DataFrame) or is_lazy(validation)
    time, groups, asked = options.time, options.groups, validation
    if validation is not None and not own_table:
        share = require_share(validation)
        data, validation = split(data, target, test_size=share, time=time, groups=groups, seed=draft.seed)
        time = groups = None  # The parts carry them.
        options.warn_of_default(share)
    structure, record = lazy_structure(data, target, time, groups), PartRecord.of(data)
    groups = structure.groups  # Any that are found below stay features, since nothing is held out by them.
    found = scan(data, "Fitting the preparation", target)
    if kinds := [kind for kind in open_kinds(structure, record, target) if kind != "copies"]:
        structure = examined(structure, Evidence(found.sample.rows, found.sample.total), target, kinds)
    span = TrainingSpan.of(structure, found.sample.rows, options.validation_line(asked, structure))
    values = target_values(found.summaries[target]).reindex(columns=header(data).columns)
    values.attrs = header(data).attrs
    recipe, monitor, _ = options.settle(draft, values)
    segments, totals = {"train": _sampled_rows(recipe, found, weight, groups)}, {"train": found.sample.total}
    if validation is not None:
        if is_lazy(validation):
            sample = sample_of(validation, _VALIDATION_ROWS)
            validation, totals["validation"] = sample.rows, sample.total
        held = labelled(validation, recipe.problem, weight if weight in validation.columns else None)
        segments["validation"] = validation_rows(segments["train"], held, quiet=not own_table)
    with paged(
        data, recipe.problem, segments["train"], weight, groups, options.checkpoint is not None
    ) as pages:
        yield TrainingSet(recipe, monitor, segments, span, totals, pages)


def _sampled_rows(recipe: Recipe, found: Scan, weight: Any, groups: Any) -> Rows:
    """Fit the preparation on the whole table's summaries, and prepare the sample with it."""
    problem, unused = recipe.problem, [name for name in (weight, groups) if name is not None]
    rows = labelled(found.sample.rows, problem, weight)
    X = without_record(rows.X).drop(columns=unused)
    if recipe.preparer is None:
        return Rows(X, rows.y, X, None, rows.weights)
    keys = lazy_keys(found.sample.rows, found.sample.keys, groups)
    known = recipe.supervision(rows.y, rows.weights, keys)
    preparer = clone(recipe.preparer).fit_summaries(found.features(problem.target, *unused), X, known)
    preparer.set_spares(recipe.adapter.wants_spare_categories())
    if preparer.notes_:
        warn(" ".join(preparer.notes_))
    return Rows(preparer.transform_quietly(X, keys), rows.y, X, preparer, rows.weights)
