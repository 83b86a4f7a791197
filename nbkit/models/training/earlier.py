"""Finishes a run that the first release began, with that release's defaults."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace

from sklearn.base import clone

from nbkit.errors import InputError, warn
from nbkit.files import PathLike
from nbkit.models.training.checkpoints import key_of, keys_with_earlier_defaults
from nbkit.models.training.options import TrainingSet
from nbkit.models.training.recipe import Recipe
from nbkit.models.training.rounds import run_identity
from nbkit.preparation.preparer import Preparer

Prepare = Callable[[Recipe], AbstractContextManager[TrainingSet]]


@contextmanager
def resumable_training_set(
    prepare: Prepare, draft: Recipe, folder: PathLike | None
) -> Iterator[tuple[TrainingSet, bool]]:
    """Prepare the rows for `draft`, or as the first release did if `folder` has its checkpoint of this call.

    Also say whether it is the latter.
    """
    if folder is not None and (keys := keys_with_earlier_defaults(folder)):
        with ExitStack() as stack:
            with warnings.catch_warnings(record=True) as held:
                warnings.simplefilter("always")
                try:
                    job = stack.enter_context(prepare(_with_earlier_defaults(draft)))
                    is_begun = job.recipe.rounds is not None and key_of(run_identity(job)) in keys
                except InputError:  # That release refused this call, as it did a table of nothing but text.
                    is_begun = False
            if is_begun:
                for each in held:
                    warn(str(each.message))
                yield job, True
                return
    with prepare(draft) as job:
        yield job, False


def _with_earlier_defaults(draft: Recipe) -> Recipe:
    given = draft.prepare
    if isinstance(given, Preparer):
        return replace(draft, prepare=clone(given).set_params(text=None))
    if isinstance(given, Mapping):
        return replace(draft, prepare={"text": None, **given})
    return replace(draft, prepare={"text": None}) if given is None or given is True else draft
