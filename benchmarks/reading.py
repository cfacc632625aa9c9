"""Reading and typing a CSV against `pandas.read_csv`, and how time and memory grow with rows.

Each measurement is a process of its own, because polars fixes its threads on import and a
process remembers its peak memory.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import print_table, seconds
from sapwood.data.schema import Column, Schema
from sapwood.reading.batches import read_batches
from sapwood.reading.load import load_table
from sapwood.reading.options import ReadOptions


def make_table(kind: str, n_rows: int) -> pl.DataFrame:
    """Twenty columns: all full-precision floats, or a mix with gaps, categories and dates."""
    rng = np.random.default_rng(0)
    if kind == "floats":
        return pl.DataFrame({f"x{i}": rng.normal(size=n_rows) for i in range(20)})
    columns = {f"x{i}": pl.Series(rng.normal(50, 20, n_rows).round(1 + i % 4)) for i in range(10)}
    columns["x1"] = columns["x1"].set(pl.Series(rng.random(n_rows) < 0.1), None)
    columns |= {f"n{i}": pl.Series(rng.integers(0, 10 ** (i + 1), n_rows)) for i in range(5)}
    for i, levels in enumerate((2, 5, 30, 300)):
        columns[f"c{i}"] = "level " + pl.Series(rng.integers(0, levels, n_rows)).cast(pl.String)
    columns["day"] = pl.Series(rng.integers(18_000, 20_000, n_rows)).cast(pl.Date)
    return pl.DataFrame(columns)


def work_of(job: str, path: Path) -> Callable[[], object]:
    if job == "pandas":
        import pandas as pd

        if hasattr(pd.options.mode, "max_threads"):  # From 3.1 on, pandas reads in parallel.
            pd.options.mode.max_threads = pl.thread_pool_size()
        return lambda: pd.read_csv(path)
    if job == "polars":
        return lambda: pl.read_csv(path)
    if job == "batches":
        numbers = Schema(tuple(Column(f"x{i}", "number") for i in range(10)), named=True)
        return lambda: sum(batch.frame.height for batch in read_batches(path, numbers))
    return lambda: load_table(path, ReadOptions(sample=10_000 if job == "sample" else None))


def peak_megabytes() -> float:
    # Linux hands a child its parent's ru_maxrss, but not its VmHWM.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure_here(job: str, path: Path) -> None:
    work = work_of(job, path)
    before = peak_megabytes()
    first = seconds(work, repeats=1)
    memory = peak_megabytes() - before
    print(json.dumps([min(first, seconds(work, repeats=3, enough=2.0)), memory]))


def measure(job: str, path: Path, threads: int = 1) -> tuple[float, float]:
    """Return seconds, and megabytes of peak memory above that of the imports."""
    command = [sys.executable, "-m", "benchmarks.reading", "--job", job, str(path)]
    environment = os.environ | {"POLARS_MAX_THREADS": str(threads)}
    return tuple(json.loads(subprocess.check_output(command, env=environment)))


def against_pandas(kind: str, path: Path, threads: int) -> list[object]:
    """Bare polars, which splits the cells for us but checks nothing, shows the floor."""
    ours, peer, floor = (measure(job, path, threads)[0] for job in ("load", "pandas", "polars"))
    return [
        kind,
        threads,
        f"{ours:.2f} s",
        f"{peer:.2f} s",
        f"{peer / ours:.2f}×",
        f"{floor:.2f} s",
    ]


def growth(label: str, job: str, small: Path, large: Path) -> list[str]:
    (time, memory), (more_time, more_memory) = measure(job, small), measure(job, large)
    return [
        label,
        f"{time:.2f} → {more_time:.2f} s ({more_time / time:.1f}×)",
        f"{memory:.0f} → {more_memory:.0f} MB ({more_memory / max(memory, 1):.1f}×)",
    ]


def main(n_rows: int) -> None:
    cores = os.cpu_count() or 1
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_table("floats", n_rows).write_csv(folder / "floats.csv")
        mixed = make_table("mixed", n_rows)
        for size, part in (("mixed", mixed), ("tenth", mixed.head(n_rows // 10))):
            part.write_csv(folder / f"{size}.csv")
            part.write_parquet(folder / f"{size}.parquet")
        print_table(
            [f"{n_rows:,} × 20", "threads", "Sapwood", "pandas", "ratio", "bare polars"],
            (
                against_pandas(kind, folder / f"{kind}.csv", threads)
                for kind in ("floats", "mixed")
                for threads in (1, cores)
            ),
        )
        jobs = [
            ("whole CSV", "load", "csv"),
            ("10,000 sampled rows of CSV", "sample", "csv"),
            ("CSV in batches", "batches", "csv"),
            ("Parquet in batches", "batches", "parquet"),
        ]
        print_table(
            [f"{n_rows // 10:,} → {n_rows:,} rows, one thread", "time", "peak memory"],
            (
                growth(label, job, folder / f"tenth.{ending}", folder / f"mixed.{ending}")
                for label, job, ending in jobs
            ),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        measure_here(arguments.job[0], Path(arguments.job[1]))
    else:
        main(arguments.rows)
