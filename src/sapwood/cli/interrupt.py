"""Stopping at once on Ctrl-C, even while a kernel runs or compiles."""

import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_TIDY = 0.75
_CLEAR_LINE_AND_SHOW_CURSOR = b"\r\x1b[2K\x1b[?25h"


class _Stopper:
    """Python raises only between its own steps, so a thread ends what will not end by itself."""

    def __init__(self) -> None:
        self.status: int | None = None
        self._once = threading.Lock()

    def handle(self, number: int, frame: Any) -> None:
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        self._announce(number)
        raise KeyboardInterrupt

    def watch(self, signals: socket.socket) -> None:
        while (number := signals.recv(1)[0]) not in _SIGNALS:
            pass
        self._announce(number)
        time.sleep(_SECONDS_TO_TIDY)
        os._exit(128 + number)

    def _announce(self, number: int) -> None:
        with self._once, suppress(OSError):
            if self.status is None:
                self.status = 128 + number
                os.write(2, _CLEAR_LINE_AND_SHOW_CURSOR * os.isatty(2) + b"Stopped.\n")
                # Whatever is cut short would print its traceback.
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    stop, (reader, writer) = _Stopper(), socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    threading.Thread(target=stop.watch, args=(reader,), daemon=True).start()
    try:
        for number in _SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, stop.handle)
        yield
    finally:
        if stop.status is not None:
            os._exit(stop.status)  # A normal exit would wait for busy threads.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
