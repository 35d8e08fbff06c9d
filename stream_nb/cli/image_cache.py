"""Lets the container image use its compiled code from a read-only file system.

The Dockerfile names this class in NUMBA_CACHE_LOCATOR_CLASSES.
"""

from numba.core.caching import UserProvidedCacheLocator


class ReadOnlyCache(UserProvidedCacheLocator):
    """NUMBA_CACHE_DIR, which numba would pass over for not being writable."""

    def ensure_cache_path(self) -> None:
        pass
