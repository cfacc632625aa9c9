"""Reading new rows as `predict` does, without fitting a tree."""

import json

from sapwood.data.encode import encode
from sapwood.reading.batches import read_batches
from sapwood.reading.options import ReadOptions
from tests.reading.saved import as_file, load


def read_new(training, content, fit_options=None, **options):
    table = load(training, **fit_options or {})
    schema, notes = encode(table.frame).schema, json.loads(json.dumps(table.training_notes))
    (batch,) = read_batches(as_file(content), schema, notes, ReadOptions(**options))
    return batch
