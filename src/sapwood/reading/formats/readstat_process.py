"""A script that reads a file with pyreadstat, and pickles its metadata and rows to standard output.

ReadStat is written in C, and a damaged file can crash or hang it. So it has a process of its own.
This imports nothing of Sapwood, in order to start quickly.
"""

import faulthandler
import json
import os
import pickle
import sys
from typing import Any

_BLOCK_CELLS = 10_000_000
# A call that takes longer has hung. A sound file is read a hundred times as fast.
_BASE_SECONDS, _BYTES_A_SECOND = 20, 200_000


def main(function: str, path: str, arguments: dict[str, Any]) -> None:
    """Send the metadata, then a dictionary of columns for each block, then None."""
    import numpy as np
    import pyreadstat

    def read(**part: Any) -> tuple[dict[str, Any], Any]:
        seconds = _BASE_SECONDS + os.path.getsize(path) / _BYTES_A_SECOND
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            return getattr(pyreadstat, function)(
                path, output_format="dict", disable_datetime_conversion=True, **arguments, **part
            )
        finally:
            faulthandler.cancel_dump_traceback_later()

    _, metadata = read(metadataonly=True)
    _send(vars(metadata))
    types = metadata.readstat_variable_types
    size, start = max(1, _BLOCK_CELLS // max(1, len(types))), 0
    while True:
        columns, _ = read(row_offset=start, row_limit=size)
        n_rows = len(next(iter(columns.values()), ()))
        for name, cells in columns.items():
            columns[name] = cells if types[name] == "string" else np.array(cells, np.float64)
        _send(columns)
        start += n_rows
        if n_rows < size or start == metadata.number_rows:
            return _send(None)


def _send(message: object) -> None:
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        main(*json.loads(sys.argv[1]))
    except Exception as error:  # pyreadstat lets through whatever a damaged file leads to.
        _send((type(error).__name__, str(error)))
