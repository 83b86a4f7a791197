"""Digests of data and code that are equal in any process, and differ whenever a result could."""

from nbkit.fingerprints.hasher import Unfingerprintable, fingerprint
from nbkit.fingerprints.libraries import library_versions

__all__ = ["Unfingerprintable", "fingerprint", "library_versions"]
