"""Runs an image's initialisers, and unmaps it once nothing can call into it.

The module and its functions hold a Keeper. When that dies, objects that the code made may still be
alive, so the image is retired: the core is asked whether it is in use, then again at later loads
and each full garbage collection until it is not. Its destructors run just before it is unmapped.
"""

from __future__ import annotations

import atexit
import ctypes
import gc
import threading
import weakref
from collections import deque

from ..registry import get_global_func
from ._link import Image

# These keep pointers into their caller for good.
_PERMANENT = frozenset(
    {
        *(f"TVMFFITypeRegister{what}" for what in ("Field", "Method", "Metadata", "Attr")),
        *(f"TVMFFIEnvModRegister{what}Symbol" for what in ("Context", "SystemLib")),
        *(f"TVMFFI{verb}CustomAllocator" for verb in ("Get", "Set")),
        "TVMFFIEnvSetDLPackManagedTensorAllocator",
        "TVMFFIEnvRegisterCAPI",
    }
)

_libc = ctypes.CDLL(None)
_finalize = _libc["__cxa_finalize"]
_is_used = get_global_func("ffi.ObjectCodeIsUsed")
_close = get_global_func("ffi.ObjectCodeClose")
_initialize = get_global_func("ffi.ObjectCodeInitialize")
_run_initializers = get_global_func("ffi.RunLibraryInitializers")

_mapped: set[Image] = set()
_retired: deque[Image] = deque()
_sweeping = threading.Lock()
# Images that stay in use must not make every later load slower.
_RETRIED_PER_LOAD = 4


def _release(image: Image) -> bool:
    if _is_used(image.owner):
        return False
    # Finalising a second time does nothing.
    _finalize(image.owner)
    if not _close(image.owner):
        return False
    _mapped.discard(image)
    image.unmap()
    return True


def sweep(count: int = _RETRIED_PER_LOAD) -> None:
    """Unmap those of the next `count` retired images that are no longer in use."""
    # Never waits: a collection or a destructor can come back here from within a sweep.
    if _sweeping.acquire(blocking=False):
        try:
            for _ in range(min(count, len(_retired))):
                image = _retired.popleft()
                if not _release(image):
                    _retired.append(image)
        finally:
            _sweeping.release()


def _retire(image: Image) -> None:
    _retired.appendleft(image)
    sweep(1)


def _after_collection(phase: str, info: dict[str, int]) -> None:
    if _retired and phase == "stop" and info["generation"] == 2:
        sweep(len(_retired))


@atexit.register
def _stop() -> None:
    """Leave what remains to the C library, which runs its destructors after the interpreter's."""
    # In a forked child the lock may belong to a thread that is gone.
    _sweeping.acquire(timeout=1)
    for image in _mapped.copy():
        image.abandon()


gc.callbacks.append(_after_collection)


class Keeper:
    """Keeps an image mapped."""

    def __init__(self, image: Image) -> None:
        self._image = image
        _mapped.add(image)
        if image.imports.isdisjoint(_PERMANENT):
            weakref.finalize(self, _retire, image).atexit = False

    def initialize(self) -> None:
        """Run the static initialisers. What they refuse or throw is raised afterwards."""
        initializers = self._image.initializers()

        def run() -> None:
            for initializer in initializers:
                _initialize(initializer)

        if initializers:
            _run_initializers(run)
        for finalizer in self._image.finalizers():
            _libc["__cxa_atexit"](finalizer, None, self._image.owner)
