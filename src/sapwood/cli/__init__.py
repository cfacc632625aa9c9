"""The command line: arguments in, one workflow call, a view out."""

import gc
import os
import sys
from typing import NoReturn

from sapwood.cli import stand_ins
from sapwood.cli.interrupt import stopping_on_signals


def main() -> NoReturn:
    """Run one command as the whole of this process."""
    # Folds run side by side, so threads within each would only compete.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # Numba would start colorama, if that is installed, which writes a colour code at exit.
    os.environ.setdefault("NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING", "1")
    # Imports make many objects and little garbage. Looking for it slows every start.
    gc.set_threshold(200_000, 20, 20)
    stand_ins.register()
    # The plain C locale names no encoding of its own, and nearly every terminal shows UTF-8.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(
                encoding="utf-8" if stream.encoding == "ascii" else None, errors=stand_ins.ERRORS
            )
    with stopping_on_signals():
        from sapwood.cli.errors import run

        status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
