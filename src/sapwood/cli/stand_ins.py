"""Plain characters for the signs that a stream's encoding lacks, as cp1252 lacks `├` and `→`."""

import codecs

ERRORS = "sapwood-stand-ins"  # The name to give as a stream's `errors`.

# Those of the tree and of tables are one character wide, so that columns stay aligned.
_STAND_INS = {"├": "+", "└": "`", "│": "|", "→": ">", "−": "-", "…": "~", "·": ".", "×": "x"} | {
    "≤": "<=",
    "≥": ">=",
    "±": "+/-",
    "²": "2",
    "χ": "chi",
}


def register() -> None:
    codecs.register_error(ERRORS, _replace)


def _replace(error: UnicodeError) -> tuple[str, int]:
    """Any other character is escaped, so that two names never look the same."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_STAND_INS.get(each) or ascii(each)[1:-1] for each in lacking), error.end
