"""What model files and explainer files share: the manifest, the guard on rows, and the errors of loading."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.columns.distributions import Distributions
from nbkit.errors import FormatError, InputError, MissingPackageError, in_words
from nbkit.files import PathLike, check_format_version
from nbkit.fingerprints import library_versions
from nbkit.learners.registry import LIBRARIES
from nbkit.models.files.estimators import UntrustedError, estimator_member
from nbkit.models.files.training_rows import row_holder

Members = dict[str, bytes]
Scorer = Callable[[pd.DataFrame], np.ndarray]

_TOLERANCE = 1e-4


def members_of(objects: dict[str, Any], rows: int, include_rows: bool) -> tuple[Members, bool]:
    """A member for each estimator or piece of bytes, and whether any keeps some of its `rows` training rows."""
    members: Members = {}
    with_code: list[Any] = []
    for name, part in objects.items():
        members |= {name: part} if isinstance(part, bytes) else estimator_member(name, part, with_code)
    holder = row_holder(objects, rows, with_code)
    if holder and not include_rows:
        raise InputError(
            f"This model's {holder} keeps training rows, which anyone with the file could read. "
            "To save it with them, pass include_rows=True."
        )
    return members, bool(holder)


def answers_of(score: Scorer, distributions: dict[str, Any], members: Members) -> dict[str, Any] | None:
    """What a model says now about a few made-up rows, for `opened` files to be held to. Users' code is not run."""
    if any(name.endswith(".dill") for name in members):
        return None
    try:
        outputs = score(Distributions.from_state(distributions).made_up_rows())
    except Exception:  # A user's pipeline need not take every mix of values, and may fail in any way.
        return None
    return (
        {"versions": _versions(members), "outputs": outputs.tolist()} if np.isfinite(outputs).all() else None
    )


def _versions(members: Members) -> dict[str, str]:
    """The versions that the answers depend on. A library's parts bear its name, in a member or as a member."""
    stored = [name.encode() + content * name.endswith(".skops") for name, content in members.items()]
    names = [each.library for each in LIBRARIES if each.library]
    return library_versions() | library_versions(
        n for n in names if any(n.encode() in each for each in stored)
    )


def _versions_now(then: dict[str, str]) -> dict[str, str]:
    return library_versions() | library_versions(each.name for each in LIBRARIES if each.name in then)


def check_answers(score: Scorer, distributions: Distributions, manifest: dict[str, Any]) -> None:
    """Refuse a model that other versions of the libraries read without complaint, but wrongly."""
    answers = manifest["answers"]
    if answers and answers["versions"] != _versions_now(answers["versions"]):
        then = np.array(answers["outputs"])
        now = score(distributions.made_up_rows())
        if not np.allclose(now, then, rtol=0, atol=_TOLERANCE * np.abs(then).max()):
            raise FormatError("it does not predict as it did when it was saved")


@contextmanager
def opened(members: Members, what: str, newest: int, path: PathLike) -> Iterator[dict[str, Any]]:
    """Yield the manifest ``<what>.json``, and put into words whatever goes wrong in building from it."""
    try:
        manifest = dict(json.loads(members[f"{what}.json"]))
    except (KeyError, TypeError, ValueError):
        raise FormatError(f"{path} is not an nbkit {what}: it has no readable {what}.json.") from None
    check_format_version(manifest.get("format"), newest, str(path))
    try:
        yield manifest
    except UntrustedError as error:
        raise UntrustedError(
            f"Opening {path} would run code from it: {error}. If you trust whoever made it, pass trusted=True."
        ) from None
    except MissingPackageError as error:
        raise MissingPackageError(f"{path} could not be loaded: {error}") from error
    except Exception as error:  # Libraries fail in many ways on content that they do not expect.
        cause = in_words(error).partition("Stack trace")[0].strip().removesuffix(".")
        raise FormatError(f"{path} could not be loaded: {cause}. {_likely_cause(manifest, error)}") from error


def _likely_cause(manifest: dict[str, Any], error: Exception) -> str:
    if isinstance(error, ImportError):
        return "Install that module, or make it importable."
    then = manifest["versions"] if isinstance(manifest.get("versions"), dict) else {}
    changed = [
        f"{name} {then[name]}" for name, now in _versions_now(then).items() if then.get(name, now) != now
    ]
    return f"It is damaged, or needs what made it: {', '.join(changed)}." if changed else "It is damaged."
