"""What a column's name says of it, where its cells cannot tell an id from a measurement."""

import re
import unicodedata
from typing import Literal

Meaning = Literal["id", "counter", "measure", "step"]

_UNIT = (
    "(row|line|obs|observation|record|case|sample|serial|seq|sequence|entry|example|instance|item"
    "|patient|pat|pt|subject|subj|participant|respondent|person|student|pupil|customer|cust|client"
    "|user|member|employee|account|order|invoice|passenger|household|study|roll|s|sl|sr)"
)
# Each is matched against the whole name, as lower-case words. The first match holds.
_MEANINGS: dict[Meaning, re.Pattern[str]] = {
    "id": re.compile(
        rf"(.* )?(id|identifier|[pus]id|uuid|mrn|seqn)|id .*|{_UNIT} ?(id|no|nr|num|number)"
        r"|idx|id(no|nr|num)|rownames?|unnamed 0|patient|subject|participant|respondent"
        r"|.*(编号|編號|序号|序號|学号|學號|번호)|.*番号|連番"
        r"|\w+nummer|номер .+|.*(住院号|病历号|病案号)"
    ),
    # These may also name an amount, so the cells must count the rows as well.
    "counter": re.compile(
        rf"{_UNIT}|#|no|n o|nr|num|number|index|key|(lfd )?nummer|lfd nr|n[uú]m[eé]ro|номер|stt"
    ),
    "measure": re.compile(
        r"(.* )?(dose|dosage|year|yr|age|hour|temperature|temp|size|weight|height|length|depth"
        r"|distance|speed|price|cost|income|score|grade|level|experience|concentration|conc|amount"
        r"|count|quantity|population|pop|mg|kg|cm|km|jahr|alter|dosis|année|año|edad|год)s?( .*)?"
        r"|(number|no|n) of .*|.*(年|剂量|温度).*"
    ),
    "step": re.compile(r"(.* )?(day|week|month|quarter|time|period|minute|second)s?( .*)?|[xt]\d?"),
}


def meaning_of(name: str) -> Meaning | None:
    """`PassengerId` names an id, `dose_mg` a measure, and `week` a step, which may be either."""
    if name == "x":  # The textbook's predictor. R gives row numbers the name X.
        return "measure"
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name[:200]))
    words = " ".join(re.findall(r"[^\W_]+|#", spaced.casefold()))
    return next((key for key, pattern in _MEANINGS.items() if pattern.fullmatch(words)), None)
