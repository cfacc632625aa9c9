"""Feeds the reader generated files. Each must give a table or a clear error, and soon.

python -m tests.reading.fuzzing MINUTES [FIRST_SEED]

The cases run in a child process, so that a crash or a hang names its seed and the run goes on.
"""

import faulthandler
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress

import numpy as np

from sapwood.base.notices import InputError
from sapwood.data.encode import encode, encode_as
from sapwood.reading.batches import read_batches
from sapwood.reading.gap_codes import gap_code_notices
from sapwood.reading.options import ReadOptions
from tests.reading.fuzz_inputs import random_case
from tests.reading.saved import as_file, codes, load

HANG_SECONDS = 60
FILE_OPTIONS = ("encoding", "sheet", "separator", "header")
TRAINING = load("a,b,c,d\n1.5,2024-01-31,x,true\n2,2024-02-01,007,false\n")
SCHEMA = encode(TRAINING.frame).schema


def read_every_way(content, options):
    """Read a file as `fit` does, then as `predict` does. Return whether it held a table."""
    with suppress(InputError):
        predicted(content, SCHEMA, TRAINING.training_notes, {}, needed=["a"])
    try:
        table = load(content, **options)
        data = encode(table.frame)
    except InputError:
        return False
    gap_code_notices(table.frame)
    assert len(table.lines) == len(data) > 0
    notes = json.loads(json.dumps(table.training_notes, allow_nan=False))
    with suppress(InputError):
        lines, values = predicted(content, data.schema, notes, options)
        # A row that was learnt from must come back as the same numbers when it is predicted.
        again = values[np.isin(lines, table.lines)]
        if "unreadable-cells" in codes(table):  # Once a column's type is known, more cells parse.
            again[np.isnan(data.values)] = np.nan
        if len(data) == table.rows_read:  # Rows outside a sample may decide a column otherwise.
            np.testing.assert_array_equal(again, data.values)
    return True


def predicted(content, schema, notes, options, needed=None):
    given = ReadOptions(**{name: options[name] for name in FILE_OPTIONS if name in options})
    batches = list(read_batches(as_file(content), schema, notes, given, needed))
    values = [encode_as(batch.frame, schema)[0] for batch in batches]
    assert [len(each) for each in values] == [batch.text.height for batch in batches]
    return np.concatenate([batch.lines for batch in batches]), np.concatenate(values)


def run_cases(seed, deadline, messages):
    """A library's panic goes straight to standard error, which users see, so that counts too."""
    with tempfile.TemporaryFile("a+") as stderr:
        os.dup2(stderr.fileno(), 2)
        faulthandler.enable(sys.stdout)
        while time.time() < deadline:
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=sys.stdout)
            kind, content, options = random_case(random.Random(seed))
            stderr.truncate(0)
            try:
                outcome = "read" if read_every_way(content, options) else "refused"
                stderr.seek(0)
                assert not (printed := stderr.read(500)), printed
            except BaseException:
                outcome = "failed"
                print(f"Seed {seed}, {kind}: {traceback.format_exc(-4)[-1500:]}", flush=True)
            messages.send((kind, outcome))
            seed += 1


def main(minutes, seed=0):
    deadline, tally = time.time() + 60 * minutes, Counter()
    context = multiprocessing.get_context("spawn")
    while time.time() < deadline:
        received, messages = context.Pipe(duplex=False)
        child = context.Process(target=run_cases, args=(seed, deadline, messages))
        child.start()
        messages.close()
        with suppress(EOFError):
            while True:
                tally[received.recv()] += 1
                seed += 1
        child.join()
        if child.exitcode:
            print(f"Seed {seed} crashed or hung, with status {child.exitcode}.", flush=True)
            tally["any", "failed"] += 1
            seed += 1
    for (kind, outcome), count in sorted(tally.items()):
        print(f"{kind}: {count:,} {outcome}")
    n_failed = sum(count for (_, outcome), count in tally.items() if outcome == "failed")
    print(f"{n_failed:,} of {tally.total():,} files failed. The next seed is {seed}.")
    return int(n_failed > 0)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), *map(int, sys.argv[2:])))
