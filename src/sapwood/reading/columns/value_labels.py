"""Going between a column's codes and their labels, so that new rows may hold either."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import polars as pl

from sapwood.base.notices import listed
from sapwood.data.schema import Column
from sapwood.reading.cell_text import as_text, clean_text, shortened
from sapwood.reading.columns.levels import fold_case_and_zeros
from sapwood.reading.columns.text_column import TableContext, TextColumn
from sapwood.reading.declaration import Declaration, among_gaps, code_text

_UNDECLARED = Declaration()


def codes_of(cells: pl.Series) -> pl.Series:
    """Each cell as a `Declaration` would spell it."""
    if cells.dtype.is_float():
        return _mapped(cells, {code: code_text(code) for code in cells.drop_nulls().unique()})
    return cells.cast(pl.String).str.strip_chars()


def without_declared_gaps(column: TextColumn, cells: pl.Series, declared: Declaration) -> pl.Series:
    """Make null the codes that the file or the user calls missing. The user may give labels."""
    if declared.measure == "scale" and cells.dtype == pl.String:
        numbers, whole = (cells.cast(dtype, strict=False) for dtype in (pl.Float64, pl.Int64))
        cells = whole if whole.count() == numbers.count() > 0 else numbers
    words = column.missing_words
    by_label = [code for code, label in declared.value_labels.items() if label in words]
    codes = [*by_label, *words] if declared.value_labels else []
    return cells.set(
        among_gaps(cells, declared, [*codes, *[""] * (cells.dtype == pl.String)]), None
    )


def gap_labels(declared: Declaration, words: Collection[str] = ()) -> dict[str, str]:
    """The value labels of the codes that are gaps."""
    codes = pl.Series(list(declared.value_labels), dtype=pl.String)
    is_gap = among_gaps(codes, declared, words)
    pairs = zip(declared.value_labels.items(), is_gap, strict=True)
    return {code: label for (code, label), gap in pairs if gap or label in words}


def level_names(
    declared: Declaration, gap_words: Collection[str] = (), present: Iterable[str] = ()
) -> dict[str, str]:
    """The category of each code that is no gap, lowest first. Those that read alike stay apart."""
    gaps = gap_labels(declared, gap_words)
    codes = pl.Series(list({*declared.value_labels, *present} - set(gaps)), dtype=pl.String)
    order = pl.DataFrame({"number": codes.cast(pl.Float64, strict=False), "code": codes})
    codes = order.sort("number", "code")["code"]
    names = {code: declared.value_labels.get(code, code) for code in codes}
    counts = Counter(names.values())
    return {code: name if counts[name] == 1 else f"{name} ({code})" for code, name in names.items()}


def use_labels(column: TextColumn, names: Mapping[str, str]) -> None:
    """Put the categories in place of the codes. A label such as `N/A` is then no gap."""
    codes = codes_of(column.stored)
    column.stored = _mapped(codes, names).fill_null(codes)
    column.missing_markers -= set(names.values())


def decode_as_trained(column: TextColumn, trained: Column, learned: Declaration) -> None:
    """Make new cells into what the model knows, whether they come as codes or as labels.

    `learned` is what the training file declared. This file may declare the column too, or not.
    """
    declared = column.context.table.declared.get(column.name)
    if declared is None and not learned.has_codes:
        return
    if declared is not None:
        column.stored = without_declared_gaps(column, column.stored, declared)
    declared = declared or _UNDECLARED
    has_levels = trained.kind in ("category", "ordered")
    levels = {str(level) for level in trained.levels}
    if column.stored.dtype.is_temporal() or column.stored.dtype == pl.Boolean:
        return
    if not has_levels and _is_recoded(declared, learned):
        column.stored, declared = as_labels(column.stored, declared), _UNDECLARED
    if not declared.value_labels and learned.value_labels:
        _labels_to_codes(column, learned)
    is_gap = among_gaps(column.stored, learned, gap_labels(learned, column.missing_words))
    if has_levels and declared.value_labels:  # Such a code may have been given to a known label.
        is_gap &= ~_mapped(codes_of(column.stored), declared.value_labels).is_in(levels)
    column.stored = column.stored.set(is_gap.fill_null(False), None)
    if has_levels and (declared.value_labels or learned.value_labels):
        use_labels(column, _trained_names(column, declared, learned, levels))
    elif declared.value_labels and not learned.value_labels:
        _use_labels_that_are_numbers(column, declared)


def _is_recoded(declared: Declaration, learned: Declaration) -> bool:
    """Whether a label has moved to another code."""
    now, then = level_names(declared), level_names(learned)
    known = {*then.values()}
    return any(name in known and then.get(code) != name for code, name in now.items())


def _labels_to_codes(column: TextColumn, learned: Declaration) -> None:
    """Cells without labels of their own may be the training file's labels, or its codes."""
    names = level_names(learned, column.missing_words) | gap_labels(learned, column.missing_words)
    code_of = {name: code for code, name in reversed(names.items())}  # A gap's label comes last.
    cells = codes_of(column.stored)
    texts = cells.drop_nulls().unique(maintain_order=True)
    as_label, as_code = _matched(texts, code_of), _matched(texts, {code: code for code in names})
    codes = as_label.fill_null(as_code)
    if (clash := (as_label != as_code).fill_null(False)).any():
        only_label, only_code = as_code.is_null() & as_label.is_not_null(), as_label.is_null()
        only_code &= as_code.is_not_null()
        if only_code.any() and not only_label.any():
            codes = as_code
        elif only_code.any() or not only_label.any():
            column.note(
                "labels-or-codes",
                f"has {texts.filter(clash)[0]!r}, which in training was both a code and another "
                "code's label. It was read as the label. If these are codes, give the rows in a "
                "file that has its value labels.",
            )
    if column.stored.dtype == pl.String or (codes != texts).any():
        recoded = _mapped(cells, dict(zip(texts, codes, strict=True)))
        column.stored = recoded.fill_null(cells)


def _matched(texts: pl.Series, known: Mapping[str, str]) -> pl.Series:
    """Each text's entry, by its exact key or else by the only key that reads alike."""
    keys = fold_case_and_zeros(pl.Series(list(known), dtype=pl.String))
    entries = zip(keys, known.values(), keys.is_unique(), strict=True)
    loose = {key: value for key, value, is_only in entries if is_only}
    return _mapped(clean_text(texts), known).fill_null(_mapped(fold_case_and_zeros(texts), loose))


def _trained_names(
    column: TextColumn, declared: Declaration, learned: Declaration, levels: set[str]
) -> dict[str, str]:
    """The model's level for each code. A label that it knows counts for more than the code."""
    present = codes_of(column.stored.drop_nulls().unique()).to_list()
    then = level_names(
        learned, column.missing_words, [*(levels & {*present} - {*learned.value_labels.values()})]
    )
    now = level_names(declared, column.missing_words, present)
    if not declared.value_labels:
        return then
    if not learned.value_labels:  # The training table held either the labels or the codes.
        as_labels = _matched(pl.Series(list(now.values()), dtype=pl.String), {x: x for x in levels})
        is_known = as_labels.count() >= len(levels & {*now})
        return now if is_known else {}
    known, reworded = {*then.values(), *levels}, {}
    for code, name in now.items():
        if name not in known and code in then and then[code] not in now.values():
            reworded[code] = then[code]
    changed = [code for code in reworded if code in present and code in declared.value_labels]
    if changed := [c for c in changed if declared.value_labels[c] != learned.value_labels.get(c)]:
        column.note(
            "changed-labels",
            f"labels the code {changed[0]} {shortened(now[changed[0]])!r}, where training had "
            f"{shortened(then[changed[0]])!r}. It was read as the same category. Check that the "
            f"code(s) {listed(changed)} still mean what they did.",
        )
    return now | reworded


def _use_labels_that_are_numbers(column: TextColumn, declared: Declaration) -> None:
    """R and pandas write the categories 0, 5, 10 as the labels of other codes."""
    codes = codes_of(column.stored)
    numbers = _mapped(codes, declared.value_labels).cast(pl.Float64, strict=False)
    if numbers.count() == codes.count() and (numbers != codes.cast(pl.Float64, strict=False)).any():
        column.stored = numbers
        column.note(
            "labels-or-codes",
            "has codes whose labels are other numbers. The labels were read. If the model was "
            "fitted on the codes, give the rows without their value labels.",
        )


def as_model_writes(
    cells: pl.Series, context: TableContext, known: Iterable[object] | None
) -> pl.Series:
    """A column to stand beside predictions: without its gaps, and in the model's `known` levels."""
    declared = context.table.declared.get(cells.name, _UNDECLARED)
    if known is None or not declared.has_codes:
        return cells
    cells, names = cells.set(among_gaps(cells, declared), None), level_names(declared)
    if {*map(str, known)}.isdisjoint(names.values()):
        return cells
    return as_labels(cells, declared)


def declared_text(cells: pl.Series) -> pl.Series:
    """These formats store every number as a float, but an id of 7 is not to be written `7.0`."""
    text = as_text(cells)
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text


def as_labels(codes: pl.Series, declared: Declaration) -> pl.Series:
    return _mapped(codes := codes_of(codes), level_names(declared)).fill_null(codes)


def as_codes(labels: pl.Series, declared: Declaration) -> pl.Series:
    """The numbers behind a column of labels; or the column as it is, if its codes are text."""
    text = labels.cast(pl.String)
    codes = _mapped(text, {name: code for code, name in level_names(declared).items()})
    numbers = codes.fill_null(text).cast(pl.Float64, strict=False)
    return numbers if numbers.count() == labels.count() else labels


def class_meant(asked: str | None, classes: Iterable[object], declared: Declaration) -> str | None:
    """A class may be named by its code, unless another has that for its label."""
    if asked is None or asked in map(str, classes):
        return asked
    return level_names(declared).get(asked, asked)


def _mapped(cells: pl.Series, texts: Mapping) -> pl.Series:
    """Each cell's text, or null."""
    if not texts:
        return pl.Series(cells.name, dtype=pl.String).clear(len(cells))
    return cells.replace_strict(dict(texts), default=None, return_dtype=pl.String)
