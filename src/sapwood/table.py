"""Where pickles from earlier releases look for a fitted tree's schema."""

import sys

from sapwood.data import schema

sys.modules["sapwood.table.schema"] = schema
