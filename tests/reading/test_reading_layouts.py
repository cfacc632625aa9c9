"""Headers of several rows or none, titles between blocks, single quotes and lined-up columns."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from sapwood.base.notices import InputError
from sapwood.reading.formats import source
from tests.reading.new_rows import read_new
from tests.reading.saved import codes, load, workbook


def cells_of(text):
    return [[cell or None for cell in line.split(",")] for line in text.splitlines()]


SURVEY_TOP = "Id,Cook?,Owns?,,Gender\n,Response,Oven,Wok,Response\n"
SURVEY_ROWS = "11,Yes,,Wok,Male\n25,No,Oven,Wok,Female\n32,Yes,Oven,,Male\n" * 3
SURVEY = SURVEY_TOP + SURVEY_ROWS
SURVEY_NAMES = ["Id", "Cook?", "Owns? Oven", "Owns? Wok", "Gender"]
QUALTRICS = "StartDate,Q1,Q2\nStart Date,How old are you?,Do you cook?\n"
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(3)) + "\n"
ANSWERS = "2024-01-31,31,yes\n2024-02-01,45,no\n2024-02-02,28,no\n" * 3
NUMBERS = "1,120,80,118,79\n2,135,85,130,81\n3,128,90,121,88\n" * 3
GROUPED = ["id", "Before sys", "Before dia", "After sys", "After dia"]
MULTI = pd.DataFrame(
    np.arange(27).reshape(9, 3) ** 2 % 11 / 4,
    columns=pd.MultiIndex.from_tuples([("a", "min"), ("a", "max"), ("b", "min")]),
)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (SURVEY, SURVEY_NAMES),
        ("Our survey\n\n" + SURVEY, SURVEY_NAMES),
        (workbook(data=cells_of(SURVEY)), SURVEY_NAMES),
        (SURVEY.replace("Response", ""), SURVEY_NAMES),
        (
            SURVEY.replace("Response", "Answer"),
            ["Id", "Cook? Answer", *SURVEY_NAMES[2:4], "Gender Answer"],
        ),
        (QUALTRICS + ANSWERS, ["StartDate", "Q1", "Q2"]),
        (QUALTRICS + IMPORT_IDS + ANSWERS, ["StartDate", "Q1", "Q2"]),
        ("id,Before,,After,\n,sys,dia,sys,dia\n" + NUMBERS, GROUPED),
        (",Before,,After,\nid,sys,dia,sys,dia\n" + NUMBERS, GROUPED),
        (
            "id,a,,b,\n,2023,2024,2023,2024\n" + NUMBERS,
            ["id", "a 2023", "a 2024", "b 2023", "b 2024"],
        ),
        (MULTI.to_csv(index=False), ["a min", "a max", "b min"]),
        (MULTI.rename_axis("row").to_csv(), ["row", "a min", "a max", "b min"]),
    ],
    ids=range(12),
)
def test_several_rows_make_the_names(content, names):
    table = load(content)
    assert (table.frame.columns, table.frame.height) == (names, 9)
    assert codes(table) == ["header-rows"]
    (count, _) = (part.value for part in table.notices[0].message.parts if hasattr(part, "value"))
    confirmed = load(content, header_rows=count)
    assert confirmed.frame.equals(table.frame)
    assert not confirmed.notices


def test_an_odd_second_row_of_a_table_of_words_is_never_silent():
    answers = "Yes,Male\nNo,Female\n" * 4
    assert load("a,b\nAnswer,Answer\n" + answers).frame.shape == (8, 2)
    kept = load("a,b\nCooks,Sex\n" + answers)
    assert (kept.frame.height, codes(kept)) == (9, ["header-rows"])


def test_the_option_and_the_first_edition_keep_the_second_row():
    assert load(SURVEY, header_rows=1).frame.height == 10
    assert load(SURVEY, edition=1).frame.height == 10
    assert load("a,b\nx,y\n1,2\n", header_rows=2).frame.columns == ["a x", "b y"]
    assert len(read_new(SURVEY, SURVEY, {"header_rows": 1}).lines) == 10
    with pytest.raises(InputError, match="cannot go with header=0"):
        load(SURVEY, header=0, header_rows=2)


@pytest.mark.parametrize("seed", range(30))
def test_a_first_row_of_data_is_never_taken_for_names(seed):
    rng = np.random.default_rng(seed)
    n_rows, levels = rng.integers(4, 40), ["red", "green", "blue", "Why not?", ""]
    makers = [lambda: rng.choice(levels), lambda: rng.integers(50), lambda: f"p{rng.integers(999)}"]
    columns = [makers[each] for each in rng.integers(3, size=rng.integers(2, 6))]
    rows = [["abc"[row % 3], *(str(make()) for make in columns)] for row in range(n_rows)]
    lines = [["key", *"uvwxyz"[: len(columns)]], *rows]
    table = load("".join(",".join(line) + "\n" for line in lines))
    assert (table.frame.columns, table.frame.height) == (lines[0], n_rows)


@pytest.mark.parametrize("top", [SURVEY_TOP, ",".join(SURVEY_NAMES) + "\n"])
def test_one_new_row_is_read_under_either_header(top):
    batch = read_new(SURVEY, top + "7,No,Oven,Wok,Male\n")
    assert (batch.frame.rows(), codes(batch)) == ([(7, "No", "Oven", "Wok", "Male")], [])
    assert read_new(QUALTRICS + ANSWERS, QUALTRICS + "2024-03-01,3,no\n").frame["Q1"][0] == 3


ADULT = "39, State-gov, 77516, <=50K\n50, ?, 83311, >50K\n38, Private, 215646, <=50K\n" * 2
ADULT = ADULT.replace("39,", "37,", 1)


def test_the_adult_files_are_read_alike_at_the_first_try():
    test_file = "|1x3 Cross validator\n" + ADULT.replace("K\n", "K.\n") + "\n"
    table = load(ADULT)
    assert table.frame.rows()[:2] == [(37, "State-gov", 77516, "<=50K"), (50, None, 83311, ">50K")]
    assert codes(table) == ["header-like-data"]
    assert load(test_file).frame.equals(table.frame)
    assert load(test_file, header=0).frame.equals(table.frame)
    assert read_new(ADULT, test_file).frame.equals(table.frame)
    assert read_new(ADULT, "37, Private, 5, >50K.\n").frame.rows() == [(37, "Private", 5, ">50K")]
    assert load(ADULT, edition=1).frame.height == 5


def test_categories_alone_show_that_there_is_no_header():
    cars = "high,high,small,bad\nhigh,low,big,bad\nlow,high,small,good\nlow,low,big,good\n"
    assert load(cars).frame.shape == (4, 4)


def test_first_rows_with_gaps_are_data_too():
    rows = "a,,n,,\n" + "a,x,n,p,q\nb,y,m,p,r\nb,x,n,s,r\n" * 2
    assert load(rows).frame.shape == (7, 5)


@pytest.mark.parametrize("mark", [",", " ", "，", "\u3000", "\t"])
def test_the_watermelon_table_is_read_however_it_was_typed(mark):
    text = "编号,色泽,密度,含糖率,好瓜\n1,青绿,0.697,0.46,是\n2,乌黑,0.774,0.376,否\n"
    table = load(text.replace(",", mark))
    assert (table.frame.row(0), codes(table)) == ((1, "青绿", 0.697, 0.46, "是"), [])


@pytest.mark.parametrize("names", ["land,2019,2020,2021", "0,1,2,3", "land,400.5,401,401.5"])
def test_numbers_in_order_stay_names(names):
    body = "".join(f"{n * 7},{n}.5,{9 - n},{n % 3}\n" for n in range(8))
    assert load(f"{names}\n{body}").frame.columns == names.split(",")


BLOCK = "day,temp, state \n1,32,dry\n2,35,fire\n3,29,dry\n"


@pytest.mark.parametrize(
    "content",
    [
        f"North\n{BLOCK}\nSouth\n{BLOCK}",
        f"{BLOCK}South\n{BLOCK}",
        f"{BLOCK}South, 2012\n{BLOCK}",
        f"{BLOCK}2012\n{BLOCK}",
        f"North,,\n{BLOCK},,\nSouth,,\n{BLOCK}",
        f"{BLOCK}\nSouth\n{BLOCK.partition(chr(10))[2]}",
        workbook(data=cells_of(f"{BLOCK}\nSouth\n{BLOCK.partition(chr(10))[2]}")),
        workbook(data=cells_of(f"North\n{BLOCK}\nSouth\n{BLOCK}")),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("block_bytes", [8, 1 << 20])
def test_a_title_between_blocks_is_left_out_with_a_notice(content, block_bytes, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    table, batch = load(content), read_new(BLOCK, content)
    assert table.frame.rows() == load(BLOCK).frame.rows() * 2
    assert batch.frame.drop_nulls().rows() == table.frame.rows()
    assert not {"South", "day"} & set(batch.text["day"])
    assert "title-row" in codes(table)
    assert "title-row" in codes(batch)


@pytest.mark.parametrize("line", ["4,30", "4", "dry", "4,30,dry,9"])
def test_a_ragged_row_is_still_an_error(line):
    for rest in ("5,31,dry\n", "", BLOCK if line[0] == "4" and "," in line else "5,31,dry\n"):
        if (line, rest) != ("dry", ""):  # That is a footnote.
            with pytest.raises(InputError, match="ragged: line 5"):
                load(f"{BLOCK}{line}\n{rest}")


def test_single_quotes_are_taken_off():
    text = (
        "'age','n','says'\n'20-29','2','a, b'\n'30-39',nan,'it\\'s'\n'?', '1' ,'O'Neil''s \"x\"'\n"
    )
    rows = [("20-29", 2, "a, b"), ("30-39", None, "it's"), (None, 1, "O'Neil's \"x\"")]
    assert (load(text).frame.columns, load(text).frame.rows()) == (["age", "n", "says"], rows)
    weka = "job,n\nclerk,1\ncook,2\n'night nurse',3\nclerk,4\n"
    assert load(weka).frame["job"][2] == "night nurse"


def test_apostrophes_in_ordinary_text_stay():
    names = ["'90s hits", "rockin'", "O'Brien", "'Heroes'", "the dogs'", "'t Hooft"]
    text = "a,b\n" + "".join(f"{a},{b}\n" for a, b in zip(names, names[::-1], strict=True))
    assert load(text).frame["a"].to_list() == names


def test_a_model_of_the_first_edition_still_sees_the_quotes():
    text = "a,b\n'1','x'\n'2','y'\n"
    assert read_new(text, text, {"edition": 1}).frame.row(0) == ("'1'", "'x'")


@pytest.mark.parametrize("seed", range(10))
def test_single_quotes_give_what_double_quotes_do(seed):
    rng = np.random.default_rng(seed)
    words = ["a b", "x,y", "it's", 'say "no"', "7", "", "a;b", "dogs'"]
    rows = [["p", "q", "r"], *([str(n), *rng.choice(words, 2).tolist()] for n in range(12))]
    frames = []
    for quote in "'\"":
        csv.writer(text := io.StringIO(), quotechar=quote, quoting=csv.QUOTE_ALL).writerows(rows)
        frames.append(load(text.getvalue()).frame)
    assert frames[0].equals(frames[1])


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        (
            "size rooms price\n 108.5   2   218.5\n  79.25  10   160.5 \n",
            ["size", "rooms", "price"],
            (108.5, 2, 218.5),
        ),
        ("Our two best sizes\nx y z\n1.5 2 3\n2.5 7 1\n", ["x", "y", "z"], (1.5, 2, 3)),
        ("# x y\n1.5 2\n2.5 7\n", ["x", "y"], (1.5, 2)),
        ("x  town\n1  'New York'\n2  'Oslo'\n", ["x", "town"], (1, "New York")),
        (
            '"x" "town"\n"1" 5 "New York"\n"2" 7 "Oslo"\n"3" NA "Rome"\n',
            ["x", "town"],
            (5, "New York"),
        ),
        ("x y z\n1,5 2,25 3\n2,5 7,5 1\n", ["x", "y", "z"], (1.5, 2.25, 3)),
        (
            '18.0   8   307.0  130.0  1\t"ford torino"\n15.5   4   98.0   ?      2\t"vw, rabbit"\n'
            '16.0   6   250.0  88.0   1\t"amc"\n17.0   8   302.0  140.0  3\t"amc gremlin"\n',
            None,
            (18.0, 8, 307, 130, 1, "ford torino"),
        ),
        (
            "15.2\t14.8\t0.87\t1\n14.8\t\t14.5\t0.88\t1\n14.2\t14.1\t0.9\t\t2\n13.8\t13.9\t0.89\t2\n",
            None,
            (15.2, 14.8, 0.87, 1),
        ),
    ],
    ids=[
        "aligned",
        "title",
        "comment",
        "single quotes",
        "R",
        "decimal commas",
        "auto-mpg",
        "seeds",
    ],
)
def test_columns_lined_up_with_blanks_are_split(text, names, first):
    table = load(text)
    assert table.frame.row(0) == first
    assert names in (None, table.frame.columns)
    assert load(text, separator="whitespace").frame.equals(table.frame)


@pytest.mark.parametrize(
    "text",
    [
        "city\nNew York\nLos Angeles\nSan Jose\n",
        "home city\nNew York\nLos Angeles\nSan Jose\n",
        "when\n31 Jan 2024\n3 Feb 2024\n",
        "weight\n12 kg\n14 kg\n",
        "net pay\n1 234\n12 500\n",
    ],
)
def test_one_column_of_phrases_stays_whole(text):
    assert load(text).frame.columns == [text.partition("\n")[0]]


def test_one_new_line_without_a_header_is_split_as_in_training():
    assert read_new("1.5 2 a\n0.5 7 b\n2.5 1 a\n3.5 1 b\n", "2.5 3 b\n").frame.row(0) == (
        2.5,
        3,
        "b",
    )


def test_a_doubtful_split_at_spaces_is_never_silent():
    text = "room name\nHall 12\nLab 14\n"
    assert codes(load(text)) == ["split-at-spaces"]
    assert read_new(text, text, {"separator": "tab"}).frame.columns == ["room name"]


def test_tabs_that_part_phrases_and_gaps_stay_separators():
    text = "full name\tage\nAnn Lee\t31\nBo Wu\t\nCy Day\t40\n"
    assert load(text).frame.rows() == [("Ann Lee", 31), ("Bo Wu", None), ("Cy Day", 40)]
    with pytest.raises(InputError, match="ragged"):
        load("a\tb\tc\n1\t2\t3\n4\t5\n6\t7\t8\n")


def test_a_word_under_each_question_does_not_break_up_the_tick_boxes():
    top = "Id,Cook?,Owns?,,Gender\nAntwort,Antwort,Oven,Wok,Antwort\n"
    assert load(top + SURVEY_ROWS).frame.columns[2:4] == ["Owns? Oven", "Owns? Wok"]


@pytest.mark.parametrize(("title", "mark"), [("Site {}, 2019", ","), ("Site {}", " ")])
def test_each_block_may_have_a_title_of_several_cells(title, mark):
    block = "x,y,k\n" + "".join(f"{n},{n % 7}.5,{'ab'[n % 2]}\n" for n in range(20))
    text = "\n".join(title.format(site) + "\n" + block.replace(",", mark) for site in "AB")
    table = load(text)
    assert (table.frame.columns, table.frame["x"].to_list()) == (["x", "y", "k"], [*range(20)] * 2)
    assert "title-row" in codes(table)


@pytest.mark.parametrize("padding", ["", ",,"])
def test_a_title_among_rows_that_start_with_numbers_needs_no_empty_row(padding):
    rows = [f"{n},{n % 7}.5,{'ab'[n % 2]}\n" for n in range(10)]
    clean = "".join(["x,y,k\n", *rows])
    text = "".join(["x,y,k\n", *rows[:5], f"Second site{padding}\n", *rows[5:]])
    for table in (load(text), read_new(clean, text)):
        assert table.frame.rows() == load(clean).frame.rows()
        assert codes(table) == ["title-row"]
