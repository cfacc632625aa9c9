"""The picture's colours. Okabe and Ito's set stays distinct for colour-blind readers."""

INK, MUTED, RULE, PAPER = "#1f2933", "#52606d", "#b8c1cc", "#ffffff"
BLUE, VERMILION = "#0072b2", "#d55e00"
_CLASS_COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", VERMILION, "#f0e442", "#333333")


def tint(colour: str, strength: float) -> str:
    """Mix with white: strength 1 is the colour itself."""
    return "#" + "".join(
        f"{round(255 - (255 - c) * strength):02x}" for c in bytes.fromhex(colour[1:])
    )


def class_colours(n_classes: int, positive: int | None) -> tuple[str, ...]:
    """A colour for each class; none where there are more than anyone could tell apart."""
    if n_classes == 2:
        return (BLUE, VERMILION) if positive else (VERMILION, BLUE)
    return _CLASS_COLOURS[:n_classes] if n_classes <= len(_CLASS_COLOURS) else ()
