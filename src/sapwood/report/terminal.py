"""What each command prints: one screen of `Text`, which Rich never reads as markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rich.cells import cell_len, chop_cells
from rich.text import Text

from sapwood.base.notices import Notice
from sapwood.export import export
from sapwood.export.wording import counted, printable
from sapwood.report import run_text, scores_text
from sapwood.results.evaluation import Evaluation
from sapwood.tree.fitted import Tree
from sapwood.workflow.sealing import SEALED_FROM, Seal, Tested

if TYPE_CHECKING:
    from sapwood.workflow.contenders import Contest
    from sapwood.workflow.dataset import Reading
    from sapwood.workflow.fitting import FitResult

_MARGIN = 8
_FEWEST_ENDS = 4
_LINES_A_KIND = 2
_SCORES_BESIDE_A_TREE = 5


@dataclass(slots=True)
class Screen:
    """Lines that keep to a width, under short labels in the margin."""

    width: int
    lines: list[Text] = field(default_factory=list)

    def headline(self, words: str) -> None:
        self.lines += [Text(line, "bold") for line in wrapped(words, self.width)]

    def gap(self) -> None:
        self.lines.append(Text())

    def say(self, label: str, *paragraphs: str, style: str = "cyan") -> None:
        room = self.width - _MARGIN
        self.block(label, [line for words in paragraphs for line in wrapped(words, room)], style)

    def block(self, label: str, lines: Sequence[str], style: str = "cyan") -> None:
        for place, line in enumerate(lines):
            self.lines.append(Text.assemble(((label * (not place)).ljust(_MARGIN), style), line))

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """Columns are dropped from the right until it fits."""
        for shown in range(len(rows[0]), 1, -1):
            lines = scores_text.aligned([row[:shown] for row in rows])
            if max(map(cell_len, lines)) <= self.width - _MARGIN:
                break
        self.lines.append(Text(" " * _MARGIN + lines[0], "dim"))
        self.block("", lines[1:])

    def warn(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            self.say("Warning", printable(notice), style="yellow")


def wrapped(words: str, width: int) -> list[str]:
    """Wrap by the cells that a terminal uses, which for Chinese are two a character."""
    lines: list[str] = []
    for word in words.split():
        if lines and cell_len(lines[-1]) + 1 + cell_len(word) <= width:
            lines[-1] += f" {word}"
        else:  # A path stays whole, so that it can be copied.
            lines += [word] if word.isascii() else chop_cells(word, width)
    return lines


def fit_screen(
    result: "FitResult",
    seal: Seal | None,
    closing: Sequence[tuple[str, str]],
    size: tuple[int, int],
) -> list[Text]:
    """The tree takes the lines that the rest leaves, and folds its weakest splits to fit them."""
    width, height = size
    top, bottom, evaluation = Screen(width), Screen(width), result.evaluation
    top.headline(run_text.fit_verdict(result))
    top.gap()
    _reading(top, result.reading, evaluation, result.tree.target)
    if seal is None:
        small = len(result.data) < SEALED_FROM
        why = "The table is too small to seal a test set" if small else "No test set is sealed"
        top.say("Test", f"{why}, so the scores rest on cross-validation alone.")
    else:
        top.say("Test", f"{counted(len(seal.rows))} are sealed and were not used ({seal.kind}).")
    nested = "Nested" if result.method in ("cart", "optimal") else "By"
    top.say(
        "Scores", f"{nested} cross-validation on {counted(len(result.data))}: {evaluation.method}."
    )
    _scores(top, evaluation, _SCORES_BESIDE_A_TREE)
    top.gap()

    bottom.gap()
    bottom.say("Size", run_text.larger_words(result))
    if result.proved_optimal is False:
        bottom.say("", "The search ended before it could prove this tree the best of its size.")
    bottom.warn(result.warnings)
    for label, words in closing:
        bottom.say(label, words)
    room = height - len(top.lines) - len(bottom.lines)
    return [*top.lines, *map(Text, _tree_lines(result.tree, width, room)), *bottom.lines]


def _tree_lines(tree: Tree, width: int, room: int) -> list[str]:
    ends = max(min(tree.n_leaves, room), _FEWEST_ENDS)
    while True:
        lines = export(tree, "text", width=width, max_leaves=ends).splitlines()
        if len(lines) <= room or ends == _FEWEST_ENDS:
            return lines
        ends = max(ends - max(1, (len(lines) - room) // 3), _FEWEST_ENDS)


def _reading(
    screen: Screen, reading: "Reading", evaluation: Evaluation, target: str | None
) -> None:
    room = _LINES_A_KIND * (screen.width - _MARGIN) - 12  # Wrapping wastes a little.
    opening = f"{run_text.rows_words(reading)} {run_text.target_words(evaluation, target)}"
    screen.say("Read", opening, *run_text.column_lines(reading, room))


def _scores(screen: Screen, evaluation: Evaluation, most: int | None = None) -> None:
    scores = list(evaluation.scores.values())
    if most is not None:  # These only repeat rmse, and the mean of the classes' recalls.
        repeats = {"mse", "balanced_accuracy"} if evaluation.positive is None else set()
        scores = [scores[0], *(each for each in scores[1:] if each.metric not in repeats)][:most]
    screen.table(scores_text.score_rows(scores))
    screen.say("", *(scores_text.score_line(score) + "." for score in scores if score.reason))


def _confusion(screen: Screen, evaluation: Evaluation) -> None:
    matrix = evaluation.confusion
    lines = [] if matrix is None else scores_text.confusion_lines(matrix)
    if lines and max(map(cell_len, lines)) <= screen.width - _MARGIN:
        screen.gap()
        screen.block("Counts", lines)


def _closed(
    screen: Screen, notices: Iterable[Notice], closing: Sequence[tuple[str, str]]
) -> list[Text]:
    screen.gap()
    screen.warn(notices)
    for label, words in closing:
        screen.say(label, words)
    return screen.lines


def tested_screen(
    tested: Tested, tree: Tree, repeated: bool, closing: Sequence[tuple[str, str]], width: int
) -> list[Text]:
    screen, evaluation = Screen(width), tested.evaluation
    screen.headline(run_text.verdict("The tree", evaluation, tree.target, "the sealed rows"))
    screen.gap()
    seen = "1 model has" if tested.models_seen == 1 else f"{tested.models_seen} models have"
    record = f"This repeats the record of {tested.when}" if repeated else "This is now on record"
    screen.say("Test", f"{record}. {seen} seen the test set.")
    target = run_text.target_words(evaluation, tree.target)
    screen.say("Scores", f"On {counted(evaluation.n_rows, 'sealed row', 'sealed rows')}. {target}")
    _scores(screen, evaluation)
    _confusion(screen, evaluation)
    return _closed(screen, tested.warnings, closing)


def score_screen(
    evaluation: Evaluation, target: str, closing: Sequence[tuple[str, str]], width: int
) -> list[Text]:
    screen = Screen(width)
    screen.headline(run_text.verdict("The model", evaluation, target, "the rows"))
    screen.gap()
    screen.say(
        "Scores", f"On {counted(evaluation.n_rows)}. {run_text.target_words(evaluation, target)}"
    )
    _scores(screen, evaluation)
    _confusion(screen, evaluation)
    return _closed(screen, evaluation.warnings, closing)


def contest_screen(
    contest: "Contest", target: str, closing: Sequence[tuple[str, str]], width: int
) -> list[Text]:
    screen, ranking = Screen(width), contest.ranking
    first = next(iter(ranking.results.values()))
    screen.headline(scores_text.verdict(ranking))
    screen.gap()
    _reading(screen, contest.reading, first, target)
    screen.say("Scores", f"On the same folds for every model: {first.method}.")
    screen.table(scores_text.comparison_rows(ranking))
    return _closed(screen, contest.warnings, closing)
