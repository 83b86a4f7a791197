"""Walks a value and everything that it refers to, and digests what it finds."""

import hashlib
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from nbkit.errors import NbkitError
from nbkit.fingerprints.definitions import class_content, function_content, module_content
from nbkit.fingerprints.libraries import library_versions
from nbkit.fingerprints.objects import object_content
from nbkit.stored_names import stored_name

_SCALARS = frozenset({type(None), bool, int, float, complex, str, type(...), type(NotImplemented)})
_DEFINITIONS = (FunctionType, type, ModuleType, staticmethod, classmethod, property)


class Unfingerprintable(NbkitError, TypeError):
    """A value whose content cannot be told for sure, such as an open connection or a generator."""


def fingerprint(value: object) -> str:
    """Return 64 hexadecimal digits that stand for the content of `value`, the same in any process.

    The user's functions and classes count by their code in memory and the helpers and globals that they use;
    a library's, by name and version. Types count (``1`` is not ``1.0``), and so does the order of a dict.
    Memory layout, comments and line numbers do not. A path counts as a name, not as the file's content.

    A class chooses what stands for its objects with a method ``_fingerprint_content_()``.

    Raises
    ------
    Unfingerprintable
        If some part of `value` does not show what it holds.

    Examples
    --------
    >>> fingerprint(lambda x: x + 1) == fingerprint(lambda x: x + 1), fingerprint(1) == fingerprint(1.0)
    (True, False)
    """
    hasher = Hasher()
    digest = hasher.fingerprint(value)
    versions = library_versions(hasher.libraries) if hasher.libraries or hasher.parts else None
    return hasher.fingerprint((digest, versions))


class Hasher:
    """Digests values that do not change while it lives, and keeps what it met on the way.

    Attributes
    ----------
    libraries
        The modules of the library code that the values refer to. Their versions are not in the digests.
    parts
        A digest for each of the user's functions and variables, under a phrase that names it, so that a
        changed fingerprint can be traced to its cause.
    """

    def __init__(self) -> None:
        self.libraries: set[str] = set()
        self.parts: dict[str, str] = {}
        self._done: dict[int, tuple[object, bytes]] = {}  # Holds each value, so that its id is not reused.
        self._depths: dict[int, int] = {}

    def fingerprint(self, value: object) -> str:
        """Digest `value`."""
        try:
            return self._digest(value).hex()
        except Unfingerprintable:
            raise
        except Exception as error:  # A foreign object's pickling hooks may raise anything.
            raise Unfingerprintable(str(error).replace("pickle", "fingerprint")) from error

    def met(self) -> list[Any]:
        """Every value that it has digested, but for plain scalars."""
        return [value for value, _ in self._done.values()]

    def library_name(self, module: str, name: str) -> tuple[str, str, str]:
        """Stand for a library's object by its name."""
        self.libraries.add(module)
        return "library", *stored_name(module, name)

    def note(self, phrase: str, value: object) -> None:
        """Keep the digest of one part. Namesakes, such as lambdas, share an entry."""
        self.parts[phrase] = self.fingerprint((self.parts.get(phrase), value))

    def note_variable(self, name: str, value: object) -> None:
        """Keep the digest of a variable that code uses, unless it is code, which notes its own parts."""
        if isinstance(value, _DEFINITIONS) or hasattr(type(value), "__get__"):
            return
        try:
            digest = self.fingerprint(value)
        except Unfingerprintable as error:
            raise Unfingerprintable(f"{name}: {error}") from error
        self.parts.setdefault(f"the value of {name}", digest)

    def content(self, value: Any) -> object:
        """Return simpler values that stand for `value`, which is not a plain scalar or container."""
        if isinstance(value, type):
            return "class", class_content(self, value)
        if hasattr(type(value), "_fingerprint_content_"):
            return "own", type(value), value._fingerprint_content_()
        if isinstance(value, FunctionType):
            return "function", function_content(self, value)
        if isinstance(value, ModuleType):
            return "module", module_content(self, value)
        if isinstance(value, set | frozenset):
            return "set", type(value), set(value), getattr(value, "__dict__", None)
        return _data_content(value) or ("object", object_content(self.library_name, value))

    def _digest(self, value: Any) -> bytes:
        if type(value) in _SCALARS:
            return _hash("scalar", [ascii(value).encode()])
        key = id(value)
        if key in self._done:
            return self._done[key][1]
        if key in self._depths:
            return _hash("cycle", [b"%d" % (len(self._depths) - self._depths[key])])
        self._depths[key] = len(self._depths)
        try:
            digest = self._compound_digest(value)
        finally:
            del self._depths[key]
        self._done[key] = value, digest
        return digest

    def _compound_digest(self, value: Any) -> bytes:
        kind = type(value)
        if kind in (bytes, bytearray):
            return _hash(kind.__name__, [value])
        if kind in (list, tuple):
            if _SCALARS.issuperset(map(type, value)):
                return _hash("scalars", [ascii(value).encode()])
            return _hash(kind.__name__, map(self._digest, value))
        if kind is dict:
            return _hash("dict", [self._digest(list(value)), self._digest(list(value.values()))])
        if kind in (set, frozenset):
            return _hash(kind.__name__, sorted(map(self._digest, value)))
        return _hash("content", [self._digest(self.content(value))])


def _hash(kind: str, pieces: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256(f"{kind}:".encode())
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def _data_content(value: Any) -> object:
    """The content of an array or a table, else None. A library that is not loaded made no value."""
    if numpy := sys.modules.get("numpy"):
        from nbkit.fingerprints.arrays import array_content, sparse_content

        if type(value) in (numpy.ndarray, numpy.memmap) or isinstance(value, numpy.generic):
            return "numpy", isinstance(value, numpy.generic), array_content(numpy.asarray(value))
        if type(value) is getattr(sys.modules.get("numpy.random"), "RandomState", None):
            return "random state", value.get_state(legacy=False)  # Its seed is never used again.
        if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(value):
            return "sparse", sparse_content(value)
    if "pandas" in sys.modules:
        from nbkit.fingerprints.tables import PANDAS_TYPES, pandas_content

        if isinstance(value, PANDAS_TYPES):
            return "pandas", pandas_content(value)
    return None
