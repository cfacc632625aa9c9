"""Results as the plain values of `summary.json` and `--json`."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from sapwood.base.notices import Notice
from sapwood.report.run_text import fit_verdict
from sapwood.report.scores_text import verdict
from sapwood.results.evaluation import Evaluation, Score

if TYPE_CHECKING:
    from sapwood.results.gains import Gains
    from sapwood.workflow.contenders import Contest
    from sapwood.workflow.dataset import Predictors, Reading
    from sapwood.workflow.fitting import FitResult
    from sapwood.workflow.sealing import Tested

VERSION = 1

Summary = dict[str, Any]


def to_json(summary: Summary) -> str:
    return json.dumps(_plain(summary), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def fit_summary(result: "FitResult") -> Summary:
    tree, decision = result.tree, result.tree.decision
    return {
        "version": VERSION,
        "verdict": fit_verdict(result),
        "target": tree.target,
        **_task(result.evaluation),
        **_rows(result.reading),
        "training_rows": len(result.data),
        "sealed_rows": result.n_sealed,
        "method": result.method,
        "leaves": tree.n_leaves,
        "depth": tree.depth.max(),
        "tuned": getattr(result.estimator, "best_params_", {}),
        "proved_optimal": result.proved_optimal,
        "threshold": decision and decision.threshold,
        "larger_tree": result.larger and asdict(result.larger),
        "folds": result.evaluation.method,
        **_scores(result.evaluation),
        "warnings": notice_records(result.warnings),
        **_columns(result.reading),
        "command": result.command,
    }


def tested_summary(tested: "Tested") -> Summary:
    return {
        "when": tested.when,
        "rows": tested.evaluation.n_rows,
        **_scores(tested.evaluation),
        "warnings": notice_records(tested.warnings),
    }


def score_summary(evaluation: Evaluation, rows_read: int) -> Summary:
    return {
        "version": VERSION,
        **_task(evaluation),
        "rows": rows_read,
        "scored_rows": evaluation.n_rows,
        **_scores(evaluation),
        "warnings": notice_records(evaluation.warnings),
    }


def contest_summary(contest: "Contest") -> Summary:
    ranking = contest.ranking
    leader, first = next(iter(ranking.results.items()))
    models = {name: _scores(result) for name, result in ranking.results.items()}
    for name in list(models)[1:]:
        gap = ranking.difference(name, leader)
        models[name]["difference"] = asdict(gap) | {"tie": gap.tie}
    return {
        "version": VERSION,
        "verdict": verdict(ranking),
        **_task(first),
        **_rows(contest.reading),
        "folds": first.method,
        "search": contest.search,
        "metric": ranking.metric,
        "best": ranking.best,
        "winner": ranking.winner,
        "models": models,
        "warnings": notice_records(contest.warnings),
        **_columns(contest.reading),
    }


def gains_summary(gains: "Gains", predictors: "Predictors") -> Summary:
    return {
        "version": VERSION,
        "task": "regression" if gains.classes is None else "classification",
        **_rows(predictors.reading),
        "gains": gains.records(),
        "warnings": notice_records(predictors.notices),
        **_columns(predictors.reading),
    }


def notice_records(notices: Iterable[Notice]) -> list[Summary]:
    return [asdict(notice) for notice in notices]


def _task(evaluation: Evaluation) -> Summary:
    return {"task": evaluation.task, "classes": evaluation.classes, "positive": evaluation.positive}


def _rows(reading: "Reading") -> Summary:
    return {
        "rows": reading.rows,
        "sampled_rows": reading.sampled,
        "rows_without_target": reading.no_target,
    }


def _columns(reading: "Reading") -> Summary:
    return {"columns": [asdict(each) for each in reading.types], "left_out": reading.left_out}


def _scores(evaluation: Evaluation) -> Summary:
    matrix = evaluation.confusion
    return {
        "scores": {name: _score(score) for name, score in evaluation.scores.items()},
        "confusion": None if matrix is None else {"labels": matrix.labels, "counts": matrix.counts},
    }


def _score(score: Score) -> Summary:
    record: Summary = {name: getattr(score, name) for name in ("value", "low", "high", "baseline")}
    if score.train is not None:
        record |= {"train": score.train, "spread": score.spread}
    record["method"] = score.method
    if not math.isfinite(score.value):
        record["reason"] = score.reason or "it is infinite"
    return _plain(record)
