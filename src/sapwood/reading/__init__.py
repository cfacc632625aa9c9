"""Reading a file into typed columns, in three stages.

1. `formats` recognises the file, and splits it into named columns of untyped cells.
2. `non_data_rows` finds totals, notes and other rows that are not data.
3. `columns` gives each column a type.

`load` runs the stages on a whole table. `batches` runs them on new rows, with a model's types.
"""
