"""Ctrl-C and SIGTERM end the process within a second, whatever it is doing."""

import _thread
import os
import signal
import socket
import sys
import threading
import time

from plink_adapter import storage
from plink_adapter.outputs import abandon_staged

STATUS = 130
MESSAGE = "hail-strat: stopped."
#: For the main thread to unwind by itself.
GRACE_SECONDS = 0.4


class Watchdog:
    """Python raises KeyboardInterrupt only between native calls, and loses it in a compiler's callbacks.

    So a thread hears of the signal too, and ends the run if the main thread has not done so in time.
    """

    def __init__(self) -> None:
        #: The prefix whose staged files are to be removed, once it is known.
        self.out: str | None = None
        self._is_stopping, self._main_thread = False, threading.get_ident()
        # Windows can report signals to a socket, but not to a pipe.
        self._signals, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        signal.set_wakeup_fd(self._writer.fileno())
        signal.signal(signal.SIGTERM, self._interrupt)
        # A shell has its background jobs ignore Ctrl-C.
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            signal.signal(signal.SIGINT, self._interrupt)
        threading.Thread(target=self._watch, daemon=True).start()

    def _interrupt(self, *_: object) -> None:
        # A second exception would cut the cleaning up short.
        if not self._is_stopping or self._needs_unwinding():
            self._is_stopping = True
            raise KeyboardInterrupt

    def _needs_unwinding(self) -> bool:
        """A JVM to stop, or staged objects in a store, take longer than we would wait."""
        return "pyspark" in sys.modules or storage.is_url(self.out or "")

    def _wake_main_thread(self) -> None:
        if hasattr(signal, "pthread_kill"):
            # Polars has SIGINT restart system calls, so only another signal ends a wait.
            signal.pthread_kill(self._main_thread, signal.SIGTERM)
        else:
            _thread.interrupt_main(signal.SIGTERM)

    def _watch(self) -> None:
        while self._signals.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
            pass
        time.sleep(GRACE_SECONDS)
        if self._needs_unwinding():
            if not self._is_stopping:
                self._wake_main_thread()
            return
        try:
            abandon_staged()
            os.write(2, f"\n{MESSAGE}\n".encode())
        finally:
            os._exit(STATUS)
