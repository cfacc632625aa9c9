"""`check_exports(learner, X)`: run every export of any fitted learner against its predictions."""

from xml.etree import ElementTree

import numpy as np
import polars as pl

from sapwood.data.encode import encode_as
from sapwood.export import export
from sapwood.export.explain import explain
from sapwood.export.records import node_records
from sapwood.export.rules import rule_regions
from sapwood.export.targets import summaries_of
from sapwood.tree.route import route
from tests.export.databases import DIALECTS, select

LANGUAGES = ("python", *DIALECTS)


def python_function(source):
    names = {}
    exec(source, {}, names)
    return names["predict"]


def run_exports(tree, frame, language, outputs=("prediction",)):
    if language != "python":
        sources = [export(tree, "sql", dialect=language, output=output) for output in outputs]
        return select(language, frame, sources)
    functions = [python_function(export(tree, "python", output=output)) for output in outputs]
    rows = frame.to_dicts()
    return [list(map(function, rows)) for function in functions]


def predictions_at(tree, leaves):
    if tree.classes is None:
        return tree.value[leaves, 0].tolist()
    return [tree.classes[place] for place in tree.decided_class[leaves]]


def check_code(tree, frame, languages=LANGUAGES):
    leaves = route(tree, encode_as(frame, tree.schema)[0])
    for language in languages:
        predicted, reached = run_exports(tree, frame, language, ("prediction", "leaf"))
        assert reached == leaves.tolist(), language
        assert predicted == predictions_at(tree, leaves), language


def check_views(tree, frame):
    values = encode_as(frame, tree.schema)[0]
    values = values[:: max(len(values) // 100, 1)]
    leaves, rules = route(tree, values), rule_regions(tree)
    evidence = summaries_of(tree).evidence
    for row, leaf, expected in zip(
        values.tolist(), leaves, predictions_at(tree, leaves), strict=True
    ):
        [covered] = [nodes for path, nodes in rules if all(path[f].holds(row[f]) for f in path)]
        assert leaf in covered and evidence(covered).prediction == expected
    assert sum(evidence(nodes).rows for _, nodes in rules) == tree.n_rows[tree.is_leaf].sum()
    assert [explain(tree, row).leaf for row in values[:10]] == leaves[:10].tolist()
    assert [record["id"] for record in node_records(tree)] == list(range(tree.n_nodes))
    assert export(tree, "text").count("  → ") == tree.n_leaves
    assert export(tree, "rules").count("\nTHEN ") == len(rules)
    cuts_again = ~tree.is_leaf[1:] & (tree.feature[1:] == tree.feature[tree.parent[1:]])
    n_drawn = tree.n_nodes - (cuts_again.sum() if tree.statistic is None else 0)
    assert export(tree, "dot").count(" -> ") == n_drawn - 1
    picture = ElementTree.fromstring(export(tree, "svg"))
    assert len(picture.findall(".//*[@data-node]")) == n_drawn


def check_exports(learner, X, languages=LANGUAGES):
    """`X` is a polars frame, or anything that makes one, with the learner's columns."""
    tree = learner.tree_
    frame = (
        pl.DataFrame(X, tree.schema.names, orient="row")
        if isinstance(X, np.ndarray)
        else pl.DataFrame(X)
    )
    assert learner.predict(X).tolist() == predictions_at(tree, learner.apply(X))
    check_views(tree, frame)
    check_code(tree, frame, languages)
