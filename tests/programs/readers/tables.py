"""tables.py FOLDER TABLE…: DuckDB must find in FOLDER/TABLE the rows that Python's csv finds in TABLE.csv."""

import csv
import sys

import duckdb

folder, *tables = sys.argv[1:]
for table in tables:
    with open(f"{table}.csv", newline="") as file:
        names, *expected = csv.reader(file)
    columns = ", ".join(f'"{name}"' for name in names)
    found = duckdb.sql(f"select {columns} from '{folder}/{table}/*/*.parquet'").fetchall()
    texts = [["" if value is None else str(value) for value in row] for row in found]
    assert sorted(texts) == sorted(expected), (table, sorted(texts)[:2], sorted(expected)[:2])
    print(table, len(found))
