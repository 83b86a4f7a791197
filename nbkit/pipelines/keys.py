"""The cache key of a call, and the named parts that it is made of."""

import os
import random
import re
import sys
from collections.abc import Iterator

import numpy as np

from nbkit.fingerprints import Unfingerprintable, library_versions
from nbkit.fingerprints.definitions import environment_among
from nbkit.fingerprints.hasher import Hasher
from nbkit.fingerprints.libraries import is_library
from nbkit.pipelines.calls import Call
from nbkit.pipelines.dependencies import absolute, is_url
from nbkit.pipelines.inspection import POOLS, CodeFacts

# Besides those that nbkit computes with, the libraries that are known to read nothing unseen.
_TRANSPARENT = {"lightgbm", "catboost", "matplotlib", "joblib", "dateutil", "IPython"}
_STREAM = np.random.Generator | np.random.RandomState | random.Random | Iterator
_RULES = "2"  # Raised when an entry that was sound by the earlier rules may not be by the new ones.


def transform_output() -> str | None:
    """What scikit-learn's transformers have been set to return, if not arrays."""
    output = sys.modules["sklearn"].get_config()["transform_output"] if "sklearn" in sys.modules else None
    return None if output == "default" else output


class Key:
    """Covers the code and all that it uses, the content of the arguments, and library versions.

    What the call reads from files and URLs is known only once it has run, so its cache entry lists that.

    Attributes
    ----------
    parts
        A digest under a phrase for each thing that the key covers, such as ``"the argument rounds"``.
    facts
        What the code shows, with the digests of the arguments at hand.
    """

    def __init__(self, call: Call) -> None:
        self._call = call
        self.facts = facts = CodeFacts()
        code = self._digest("its code", call.definition.function)
        arguments = {
            f"the argument {name}": self._digest(f"the argument {name}", value)
            for name, value in call.arguments.items()
        }
        settings = {what: self._digest(what, value) for what, value in self._settings()}
        core, used = library_versions(), library_versions(facts.libraries)
        self._opaque = used.keys() - core.keys() - _TRANSPARENT | facts.libraries & {"ctypes"}
        versions = {**core, **used, "the cache's rules": _RULES}
        self.parts = {**facts.parts, **arguments, **settings}
        self.parts |= {f"the version of {name}": version for name, version in versions.items()}
        self.digest = facts.fingerprint(str([call.definition.name, code, arguments, settings, versions]))
        self._stream_states = ""

    def prepare_to_run(self) -> None:
        """Note the generators' states, and clear the user's memoized functions, so that what they read is seen."""
        self._stream_states = self._streams()
        for each in self.facts.met():
            if hasattr(type(each), "cache_clear") and not is_library(getattr(each, "__module__", None)):
                each.cache_clear()

    def has_used_streams(self) -> bool:
        """Say whether a generator or an iterator from outside has moved on. A reuse would not move it."""
        return self._streams() != self._stream_states

    def verdict(self) -> str:
        """The reason for a reuse. It names the code that may read without an audit event."""
        unseen = [*sorted(self._opaque or self.facts.readers), *["other processes"] * self.facts.names(POOLS)]
        return f"no change seen; reads by {', '.join(unseen)} may go unseen" if unseen else "nothing changed"

    def presence(self) -> str:
        """A digest of which paths exist, among those that the call is given or may ask about."""
        texts = self._call.paths
        if self.facts.names("exists|is_?(file|dir)"):
            texts = [*texts, *self.facts.paths]
            texts += self.facts.joined(texts)
        present = {text for text in texts if os.path.exists(absolute(text))}  # noqa: PTH110
        return Hasher().fingerprint(sorted(present)) if present else ""

    def possible_secrets(self) -> Iterator[object]:
        """The texts and dicts that the call is given or names, among which the secret of a URL may be."""
        yield from filter(is_url, [*self._call.paths, *self.facts.paths])
        yield from (x for x in [*self._call.arguments.values(), *self.facts.values] if isinstance(x, dict))

    def _settings(self) -> Iterator[tuple[str, object]]:
        """Inputs that the code looks up by name: environment variables, and ``@name`` in `DataFrame.query`."""
        if self.facts.names("environ|getenv"):
            for name, value in environment_among({*self._call.paths, *self.facts.paths}):
                yield f"the environment variable {name}", value
        if self.facts.names("query|eval"):
            texts = " ".join([*self._call.paths, *self.facts.paths])
            for name in sorted(set(re.findall(r"@(\w+)", texts))):
                namespaces = [function.__globals__ for function in self.facts.functions]
                if values := [namespace[name] for namespace in namespaces if name in namespace]:
                    yield f"the value of {name}", values
        if output := transform_output():
            yield "scikit-learn's transform_output", output

    def _streams(self) -> str:
        """Digest the generators' states. NumPy's global one counts if it was seeded outside the step."""
        shared = np.random.mtrand.get_bit_generator()
        is_input = shared.seed_seq is None and not self.facts.names("seed")
        streams = [each for each in self.facts.met() if isinstance(each, _STREAM)]
        return Hasher().fingerprint([streams, shared.state if is_input else None])

    def _digest(self, what: str, value: object) -> str:
        try:
            return self.facts.fingerprint(value)
        except Unfingerprintable as error:
            raise Unfingerprintable(f"{what} has no fingerprint ({error})") from error
