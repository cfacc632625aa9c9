"""Start-up and whole-command times, as ratios, and the memory that `predict` needs.

python -m benchmarks.command_line [limits]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import DATA, print_table, seconds
from sapwood.data.limits import MAX_COLUMNS, MAX_ROWS

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
SAPWOOD = [sys.executable, "-m", "sapwood"]

# Integer codes, which are quicker for scikit-learn than one-hot columns.
GRID_SEARCH = """
import sys
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

X = pd.read_csv(sys.argv[1])
y = X.pop("income").factorize()[0]
for name in X.select_dtypes(exclude="number"):
    X[name] = X[name].factorize()[0]
grid = {"max_depth": [2, 3, 4, 6, 8, 12, None], "min_samples_leaf": [1, 5, 20]}
GridSearchCV(DecisionTreeClassifier(random_state=0), grid, cv=5, n_jobs=-1).fit(X.to_numpy(), y)
"""
# A child starts at its parent's size, so a small parent measures it.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak // (2**20 if sys.platform == "darwin" else 2**10))
"""
# The exit status, the seconds of CPU and the peak memory.
COST = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], capture_output=True).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)
print(status, f"{used.ru_utime + used.ru_stime:.1f}", megabytes)
"""


def call(command: list[object], **variables: str) -> str:
    words, env = [*map(str, command)], os.environ | variables
    return subprocess.run(words, env=env, check=True, capture_output=True, text=True).stdout


def warm(command: list[object]) -> float:
    call(command)
    return seconds(lambda: call(command), repeats=5, enough=6.0)


def row(work: str, ours: float, peer: str, theirs: float, most: float) -> list[str]:
    return [work, f"{ours:.2f}", peer, f"{theirs:.2f}", f"{ours / theirs:.2f}", f"{most:.2g}"]


def times(scratch: Path) -> list[list[str]]:
    name, importing = "import sklearn.tree", warm([sys.executable, "-c", "import sklearn.tree"])
    example = [*SAPWOOD, "fit", PENGUINS, "--target", "species", "--out", scratch / "penguins"]
    cold = seconds(lambda: call(example, NUMBA_CACHE_DIR=str(scratch / "cache")), repeats=1)
    rows = [
        row("--help", warm([*SAPWOOD, "--help"]), name, importing, 1 / 3),
        row("fit the example, warm", warm(example), name, importing, 3),
        row("fit the example, cold cache", cold, name, importing, 15),
    ]
    if (adult := DATA / "adult.csv.gz").exists():
        ours = warm([*SAPWOOD, "fit", adult, "--target", "income", "--out", scratch / "adult"])
        theirs = warm([sys.executable, "-c", GRID_SEARCH, adult])
        rows.append(row("fit adult, all cores", ours, "21-candidate search", theirs, 1))
    return rows


def memory(scratch: Path) -> list[list[str]]:
    penguins, rows = pl.read_csv(PENGUINS), []
    for n_rows in (1_000_000, 5_000_000):
        table, peaks = penguins.sample(n_rows, with_replacement=True, seed=0), []
        for suffix, write in ((".csv", table.write_csv), (".parquet", table.write_parquet)):
            write(given := scratch / f"rows{suffix}")
            predict = ["predict", scratch / "penguins", given, "--out", scratch / f"out{suffix}"]
            peaks.append(call([sys.executable, "-c", PEAK_MEMORY, *SAPWOOD, *predict]).strip())
        rows.append([f"{n_rows:,}", *peaks])
    return rows


def limits(scratch: Path) -> list[list[str]]:
    """What `fit` costs on wide tables, and on tables that it must refuse."""
    rng, rows = np.random.default_rng(0), []

    def measure(name: str, table: Path) -> None:
        fit = ["fit", table, "--target", "c0", "--jobs", 1, "--out", scratch / f"run{len(rows)}"]
        rows.append([name, *call([sys.executable, "-c", COST, *SAPWOOD, *fit]).split()])

    for width in (2_000, 20_000, MAX_COLUMNS + 1):
        cells = rng.normal(size=(10, width)).round(3)
        cells[:, 0] = np.arange(10) % 2
        frame = pl.DataFrame(cells, schema=[f"c{at}" for at in range(width)], orient="row")
        frame.write_csv(scratch / "wide.csv")
        measure(f"10 × {width:,}, CSV", scratch / "wide.csv")
    frame.write_parquet(scratch / "wide.parquet")
    measure(f"10 × {width:,}, Parquet", scratch / "wide.parquet")
    (scratch / "long.csv").write_bytes(b"c0,c1\n" + b"0,1\n1,2\n" * (MAX_ROWS // 2) + b"0,3\n")
    measure(f"{MAX_ROWS + 1:,} × 2, CSV", scratch / "long.csv")
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:] == ["limits"]:
            print_table(["fit", "exit status", "CPU s", "peak MB"], limits(Path(scratch)))
            return
        print_table(["work", "s", "against", "s", "ratio", "at most"], times(Path(scratch)))
        print_table(["predict: rows", "CSV, peak MB", "Parquet, peak MB"], memory(Path(scratch)))


if __name__ == "__main__":
    main()
