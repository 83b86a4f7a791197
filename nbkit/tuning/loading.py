"""`load_search`: a stored search, with its table and plots."""

from functools import partial

from nbkit.files import PathLike, existing_file
from nbkit.models.files.archives import read_archive
from nbkit.models.files.members import opened
from nbkit.models.loading import model_from
from nbkit.tuning.files.archive import FORMAT, MODEL_FOLDER, attributes_of
from nbkit.tuning.result import SearchResult


def load_search(path: PathLike, *, trusted: bool = False) -> SearchResult:
    """Open a file that `SearchResult.save` wrote.

    The result has its table, its plots and its `best_model`. It has no rows, so it can fit nothing more.

    Parameters
    ----------
    path : path
        The search's file.
    trusted : bool, default False
        Allow Python code in the model or among the parameters. Without it, loading runs no code from the file.

    Examples
    --------
    >>> import nbkit as nk
    >>> result = nk.search(nk.example("iris"), "target", {"C": [0.01, 100]}, learner="linear")
    >>> nk.load_search(result.save("iris.search")).best_params
    {'C': 100}
    """
    members, trusted = read_archive(existing_file(path), "search"), trusted is True
    inner = {name.removeprefix(MODEL_FOLDER): part for name, part in members.items() if MODEL_FOLDER in name}
    with opened(members, "search", FORMAT, path) as manifest:
        # The model is opened when it is asked for, so that the table outlasts any change in the libraries.
        open_model = partial(model_from, inner, path, trusted) if inner else None
        return SearchResult._restored(attributes_of(manifest, members, trusted, open_model))
