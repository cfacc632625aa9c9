"""The report of `sapwood fit`, and what opening its test set adds."""

from typing import TYPE_CHECKING

from markupsafe import Markup

from sapwood.export.wording import counted, printable
from sapwood.report import run_text
from sapwood.report.charts import tuning
from sapwood.report.html import scores
from sapwood.report.html import tree as tree_parts
from sapwood.report.html.rendering import Report, Section, joined, render, slot, with_name
from sapwood.tree.fitted import Tree

if TYPE_CHECKING:
    from sapwood.workflow.fitting import FitResult
    from sapwood.workflow.sealing import Tested

_SCRIPTS = ("slider", "picture", "try")


def run_report(result: "FitResult") -> Report:
    # These load scikit-learn, which `sapwood test` does without.
    from sapwood.report.html.columns import columns, why
    from sapwood.workflow.inspection import inspect_fit

    evaluation, inspection = result.evaluation, inspect_fit(result)
    tree = tree_parts.as_seen(result.tree, evaluation.positive)
    score_parts = [
        scores.score_table(evaluation),
        scores.confusion(evaluation),
        slot("test scores"),
    ]
    curves = [scores.curves_and_slider(evaluation, _in_force(result.tree)), slot("test curves")]
    growth = scores.figures(*tuning.sizes(result), tuning.learning(inspection))
    larger = Markup('<p class="lead">{}</p>').format(run_text.larger_words(result))
    column_parts = [columns(tree, inspection), why(tree, inspection)]
    sealed = slot("sealed", render("sealed", n_sealed=result.n_sealed, tested=None))
    data = render(
        "data",
        reading=result.reading,
        command=result.command,
        facts=_facts(result),
    )
    return Report(
        title=_title(tree),
        context=f"{result.reading.source} · {counted(result.reading.rows)}",
        verdict=with_name(run_text.fit_verdict(result), tree.target),
        warnings=result.warnings,
        summary=joined([scores.summary(evaluation, "new rows"), sealed]),
        sections=[
            *_tree_sections(tree, slot("rules", tree_parts.rules(tree))),
            Section("scores", "Scores", "How good is it on new rows?", joined(score_parts)),
            Section("curves", "Curves", scores.curves_title(evaluation), joined(curves)),
            Section("size", "Size", "Would more leaves or rows help?", growth and larger + growth),
            Section("columns", "Columns", "Which columns matter?", joined(column_parts)),
            Section("try", "Try a row", "Try a row", tree_parts.form(tree)),
            Section("data", "Data", "What was read, and how to run this again", data),
        ],
        scripts=_SCRIPTS,
    )


def tested_slots(tree: Tree, tested: "Tested") -> dict[str, Markup]:
    evaluation, heading = tested.evaluation, Markup('<h3 class="tested">On the test set</h3>')
    curves = scores.curves(evaluation)
    return {
        "sealed": render("sealed", tested=tested, verdict=_test_verdict(tree, tested)),
        "rules": tree_parts.rules(tree_parts.as_seen(tree, evaluation.positive), tested),
        "test scores": joined(
            [heading, scores.score_table(evaluation, explained=False), scores.confusion(evaluation)]
        ),
        "test curves": curves and heading + curves,
    }


def tested_report(tree: Tree, tested: "Tested") -> Report:
    evaluation = tested.evaluation
    seen = tree_parts.as_seen(tree, evaluation.positive)
    tables = joined([scores.score_table(evaluation), scores.confusion(evaluation)])
    curves = scores.curves_and_slider(evaluation, _in_force(tree))
    return Report(
        title=_title(tree),
        context=f"Test set · {counted(evaluation.n_rows)}",
        verdict=_test_verdict(tree, tested),
        warnings=tested.warnings,
        summary=scores.summary(evaluation, "test rows"),
        sections=[
            *_tree_sections(seen, tree_parts.rules(seen, tested)),
            Section("scores", "Scores", "How good is it on the test set?", tables),
            Section("curves", "Curves", scores.curves_title(evaluation), curves),
            Section("try", "Try a row", "Try a row", tree_parts.form(seen)),
        ],
        scripts=_SCRIPTS,
    )


def _in_force(tree: Tree) -> float | None:
    return None if tree.decision is None else tree.decision.threshold


def _title(tree: Tree) -> str:
    return "A decision tree" if tree.target is None else f"Predicting “{printable(tree.target)}”"


def _test_verdict(tree: Tree, tested: "Tested") -> str:
    words = run_text.verdict("The tree", tested.evaluation, tree.target, "test rows")
    return with_name(words, tree.target)


def _tree_sections(tree: Tree, rules: Markup) -> list[Section]:
    return [
        Section("tree", "Tree", "The tree", tree_parts.picture(tree)),
        Section("rules", "Rules", "The rules", rules),
    ]


def _facts(result: "FitResult") -> dict[str, str]:
    used = f"{len(result.y):,} to learn from"
    tuned = getattr(result.estimator, "best_params_", {})
    settings = (
        f"{k} = {v:.4g}" if isinstance(v, float) else f"{k} = {v}" for k, v in tuned.items()
    )
    return {
        "Read": run_text.rows_words(result.reading),
        "Rows": used
        + f", and {result.n_sealed:,} sealed as a test set" * bool(result.n_sealed)
        + ".",
        "Target": run_text.target_words(result.evaluation, result.tree.target).removeprefix(
            "Target "
        ),
        "Scoring": f"{result.evaluation.method}, with all tuning redone in each.",
        "Settings": ", ".join([f"method = {result.method}", *settings]),
    }
