"""Work that is shared by all the threads of a process."""

import threading
from collections.abc import Callable

_lock = threading.Lock()
_threads: dict[Callable[[], None], threading.Thread] = {}


def start_once(loop: Callable[[], None]) -> None:
    """Run `loop` in a daemon thread, unless it is running already."""
    with _lock:
        if loop not in _threads or not _threads[loop].is_alive():
            _threads[loop] = threading.Thread(target=loop, name=f"{loop.__module__}.{loop.__name__}", daemon=True)
            _threads[loop].start()


class Coalesced:
    """Runs a function on behalf of many threads: calls that arrive while it runs become one more run after it."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function
        self._wanted = threading.Event()
        self._running = threading.Lock()

    def __call__(self) -> None:
        self._wanted.set()
        while self._wanted.is_set() and self._running.acquire(blocking=False):
            try:
                self._wanted.clear()
                self._function()
            finally:
                self._running.release()
