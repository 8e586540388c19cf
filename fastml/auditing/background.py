"""Work that is done again, in a thread, whenever it has gone stale."""

import threading
from collections.abc import Callable

from fastml._core import threads


class Background:
    """However often it is asked for while it runs, it runs once more."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._state = threading.Condition()
        self._is_stale = False
        self.is_running = False
        self.failure: str | None = None

    def request(self) -> None:
        with self._state:
            self._is_stale = True
            if not self.is_running:
                self.is_running = True
                # No daemon, which the interpreter's exit would abort in compiled code.
                threading.Thread(target=self._run).start()

    def wait(self, until: Callable[[], bool] = lambda: False) -> None:
        """Until it is idle, or a run has made `until` true. It raises if the last run failed."""
        with self._state:
            self._state.wait_for(lambda: not self.is_running or until())
        if self.failure:
            raise RuntimeError(self.failure)

    def _run(self) -> None:
        while True:
            with self._state:
                self.is_running = self._is_stale
                self._is_stale = False
                self._state.notify_all()
                if not self.is_running:
                    return
            try:
                with threads.limit(1):  # a core stays free for the page
                    self._work()
                self.failure = None
            except Exception as error:  # the verdicts are safe, so the review goes on
                self.failure = f"Relearning failed: {error}"
