"""The commands and their arguments. Each loads its work only when called, so help is quick."""

from typing import Annotated, Literal

import typer

import sapwood
from sapwood.cli.help import Command
from sapwood.cli.options import (
    AsJson,
    Columns,
    File,
    Folding,
    Group,
    Growing,
    Jobs,
    Keep,
    MetricOption,
    Positive,
    ReportFile,
    Run,
    Seed,
    Table,
    Target,
    TaskOption,
    flag,
    grouped,
    option,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"sapwood {sapwood.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """Small, readable, tuned decision trees, with scores that hold on new data.

    Start with: sapwood fit TABLE --target COL
    """


@app.command(cls=Command)
@grouped
def fit(
    context: typer.Context,
    table: Table,
    *,
    target: Target,
    out: Annotated[str | None, option(None, "RUN", "The run folder. Default: TABLE-run.")] = None,
    task: TaskOption = None,
    as_json: AsJson = False,
    growing: Growing,
    test: Annotated[
        str,
        option("Scoring", "SIZE", "Rows to seal: a fraction, a count or 0. Default: auto."),
    ] = "auto",
    folding: Folding,
    keep: Keep = None,
    columns: Columns,
    file: File,
) -> None:
    """Tune a small tree, score it honestly, and write a run folder."""
    from sapwood.cli.fit import FitRequest, run_fit

    request = FitRequest(
        arguments=context.obj,
        table=table,
        target=target,
        task=task,
        keep=keep or [],
        out=out,
        test=test,
        growing=growing,
        folding=folding,
        columns=columns,
        file=file,
    )
    run_fit(request, as_json)


@app.command(cls=Command)
def test(
    run: Run,
    again: Annotated[
        bool, flag("--again", "Score a changed model, though another has seen the set.")
    ] = False,
    refit_all: Annotated[
        bool, flag("--refit-all", "Also write a separate, untested model from all rows.")
    ] = False,
    table: Annotated[
        str | None, option(None, "TABLE", "For --refit-all: the table, if it has moved.")
    ] = None,
    as_json: AsJson = False,
    jobs: Jobs = -1,
) -> None:
    """Open the sealed test set, once."""
    from sapwood.cli.unseal import run_test

    run_test(run, again=again, refit_all=refit_all, table=table, jobs=jobs, as_json=as_json)


@app.command(cls=Command)
@grouped
def predict(
    run: Run,
    table: Table,
    *,
    out: Annotated[
        str | None,
        option(None, "FILE", "A .csv, .tsv (.gz too) or .parquet file. Default: standard output."),
    ] = None,
    explain: Annotated[
        bool, flag("--explain", "Add each row's conditions, and its leaf's evidence.")
    ] = False,
    file: File,
) -> None:
    """Add predictions and probabilities to the rows of a table."""
    from sapwood.cli.predict import run_predict

    run_predict(run, table, out, explain, file)


@app.command(cls=Command)
def show(
    run: Run,
    format: Annotated[
        Literal["text", "rules", "sql", "python", "dot", "svg"],
        option(None, "F", "text, rules, sql, python, dot or svg. Default: text."),
    ] = "text",
    dialect: Annotated[
        str | None, option(None, "NAME", "For sql: sqlite, duckdb or postgresql. Default: sqlite.")
    ] = None,
    output: Annotated[
        Literal["prediction", "probability", "leaf"] | None,
        option(None, "WHAT", "For sql and python: prediction, probability or leaf."),
    ] = None,
    positive: Annotated[
        str | None, option(None, "LABEL", "The class of --output probability.")
    ] = None,
    max_leaves: Annotated[
        int | None, option(None, "N", "For text, dot and svg: fold the weakest splits.", min=1)
    ] = None,
) -> None:
    """Print the tree, or export it as rules, SQL, Python or a picture."""
    from sapwood.cli.show import run_show

    run_show(run, format, dialect=dialect, output=output, positive=positive, max_leaves=max_leaves)


@app.command(cls=Command)
@grouped
def score(
    table: Table,
    *,
    truth: Annotated[str, option(None, "COL", "The column of true values.")],
    predicted: Annotated[
        str | None, option(None, "COL", "The predicted labels or numbers.")
    ] = None,
    proba: Annotated[
        list[str] | None,
        option(None, "COL", "The positive class's probability; or repeat it, one column a class."),
    ] = None,
    out: ReportFile = None,
    task: TaskOption = None,
    as_json: AsJson = False,
    positive: Positive = None,
    metric: Annotated[
        list[str] | None, option("The goal", "M", "A score to report. Default: the usual ones.")
    ] = None,
    group: Group = None,
    seed: Seed = 0,
    columns: Columns,
    file: File,
) -> None:
    """Score predictions made by any tool, with intervals and baselines."""
    from sapwood.cli.score import run_score

    run_score(
        table,
        file,
        columns,
        out=out,
        as_json=as_json,
        truth=truth,
        predicted=predicted,
        proba=proba or [],
        positive=positive,
        metrics=metric or [],
        task=task,
        group=group,
        seed=seed,
    )


@app.command(cls=Command)
@grouped
def compare(
    table: Table,
    *,
    target: Target,
    models: Annotated[
        str,
        option(
            None,
            "A,B",
            "Default: tree,linear,svm,forest,boosting. Also id3, c45, chaid and optimal.",
        ),
    ] = "tree,linear,svm,forest,boosting",
    search: Annotated[
        Literal["grid", "random", "bayes"] | None,
        option(None, "HOW", "Tune the other models in each fold: grid, random or bayes."),
    ] = None,
    trials: Annotated[
        int, option(None, "N", "Candidates of a random or bayes search. Default: 10.", min=1)
    ] = 10,
    out: ReportFile = None,
    task: TaskOption = None,
    as_json: AsJson = False,
    positive: Positive = None,
    metric: MetricOption = None,
    folding: Folding,
    keep: Keep = None,
    columns: Columns,
    file: File,
) -> None:
    """See what a tree gives up to other models, on the same folds."""
    from sapwood.cli.compare import run_compare
    from sapwood.workflow.dataset import Roles

    run_compare(
        table,
        Roles(target=target, task=task, group=folding.group, time=folding.time, keep=keep or []),
        file,
        columns,
        folding,
        out=out,
        as_json=as_json,
        names=models.lower().replace(",", " ").split(),
        search=search,
        trials=trials,
        metric=metric,
        positive=positive,
    )


@app.command(cls=Command)
@grouped
def gains(
    table: Table,
    *,
    target: Target,
    steps: Annotated[bool, flag("--steps", "Print the arithmetic, as on a blackboard.")] = False,
    criterion: Annotated[str | None, option(None, "C", "The criterion to rank by.")] = None,
    binary: Annotated[
        bool, flag("--binary", "Split categories in two, as fit does, not one branch each.")
    ] = False,
    task: TaskOption = None,
    as_json: AsJson = False,
    keep: Keep = None,
    columns: Columns,
    file: File,
) -> None:
    """List every column's worth as the first split, by every criterion."""
    from sapwood.cli.gains import run_gains
    from sapwood.cli.reading import read_options
    from sapwood.workflow.dataset import Roles

    run_gains(
        table,
        Roles(target=target, task=task, keep=keep or []),
        read_options(file, columns),
        criterion=criterion,
        binary=binary,
        steps=steps,
        as_json=as_json,
    )
