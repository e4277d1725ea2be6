"""An exclusive lock between processes, which the kernel releases if its holder dies."""

from __future__ import annotations

import math
import os


class FileLock:
    """Locks the file `lock_file_path`, which it creates. Not reentrant."""

    def __init__(self, lock_file_path: str | os.PathLike[str]) -> None:
        # filelock imports asyncio, which those who only want this package's other helpers avoid.
        import filelock

        self.lock_file_path = lock_file_path
        self._lock = filelock.FileLock(lock_file_path, thread_local=False)

    def acquire(self) -> bool:
        """Take the lock without waiting; False if it is busy, held already or cannot be opened."""
        try:
            return not self._lock.is_locked and self.blocking_acquire(timeout=0)
        except OSError:
            return False

    def blocking_acquire(self, timeout: float | None = None, poll_interval: float = 0.1) -> bool:
        """Wait for the lock and return True, or raise TimeoutError after `timeout` seconds."""
        if self._lock.is_locked:
            raise RuntimeError(f"This FileLock already holds {self.lock_file_path}")
        limit = math.inf if timeout is None else max(timeout, 0)
        self._lock.acquire(timeout=limit, poll_interval=poll_interval)
        return True

    def release(self) -> None:
        """Give the lock up, if it is held."""
        self._lock.release()

    def __enter__(self) -> FileLock:
        self.blocking_acquire(poll_interval=0.02)
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
