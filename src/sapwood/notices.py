"""Where pickles from earlier releases look for these classes."""

from sapwood.base.notices import InputError, Notice, SapwoodWarning

__all__ = ["InputError", "Notice", "SapwoodWarning"]
