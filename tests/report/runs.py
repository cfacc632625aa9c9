"""Runs of `sapwood fit`, made without the command line, and pages opened in a browser."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from sapwood.reading.load import load_table
from sapwood.reading.options import ReadOptions
from sapwood.workflow.dataset import Roles, read_dataset
from sapwood.workflow.fitting import fit_dataset
from sapwood.workflow.learners import Recipe
from sapwood.workflow.sealing import new_seal, open_seal, parted


def run(frame, target, *, test=0, cv=3, group=None, time=None, **recipe):
    """Return the fit, and what opening its test set shows."""
    options = ReadOptions()
    table = load_table(io.BytesIO(frame.write_csv().encode()), options)
    dataset = read_dataset(table, "rows.csv", Roles(target=target, group=group, time=time), options)
    seal = new_seal(dataset, "digest", test, 0)
    training, sealed = parted(dataset, seal)
    result = fit_dataset(training, Recipe(**recipe), cv=cv, jobs=1)
    result = replace(result, n_sealed=len(seal.rows) if seal else 0, command="sapwood fit rows.csv")
    if seal is None:
        return result, None
    scores, positive = list(result.evaluation.scores), result.evaluation.positive
    how = {"metrics": scores, "positive": positive, "models_seen": 1, "when": "2030-01-02T03:04"}
    return result, open_seal(seal, sealed, result.tree, **how)


def patients(n_rows=400, seed=0):
    """Age and smoking decide all three targets. The shoe size is noise."""
    rng = np.random.default_rng(seed)
    age, smoker = rng.integers(20, 90, n_rows), rng.choice(["never", "once", "daily"], n_rows)
    risk = (age - 55) / 8 + 2.0 * (smoker == "daily") + rng.normal(size=n_rows)
    return pl.DataFrame(
        {
            "age": age,
            "smoker": smoker,
            "shoe": rng.normal(42, 3, n_rows),
            "ill": np.where(risk > 2, "yes", "no"),
            "stage": np.array(["early", "middle", "late"])[np.digitize(risk, [-1, 2])],
            "cost": 5_000 + 700 * risk,
        }
    )


@cache
def patient_run(target):
    return run(patients().select("age", "smoker", "shoe", target), target, test=100)


def show(page, tmp_path, text):
    (path := tmp_path / "report.html").write_text(text, encoding="utf-8")
    page.goto(path.as_uri())
