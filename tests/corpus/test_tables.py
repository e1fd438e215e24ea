import bz2
import csv
import gzip
import io
import json
import lzma
import unicodedata

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from termsets_spark.errors import UserError

HEADER = ["id", "title", "text", "labels"]
RECORDS = [
    ("007", "Café", 'He said "no",\nthen left; twice\\', ["a", "b"]),
    ("8", "", "NA", ["null"]),
    ("9", "T", "=1+1", None),
]
ROWS = [[*record[:3], "|".join(record[3] or [])] for record in RECORDS]


def delimited(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


CLEAN = delimited()
AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": delimited(delimiter=";"),
    "tabs": delimited(delimiter="\t"),
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "no final newline": CLEAN.rstrip("\n"),
    "empty rows": delimited([[], HEADER, ROWS[0], [], ["", "", "", ""], *ROWS[1:], []]),
    "title above": "Review\nDescription,Export\n\n" + CLEAN,
    "sep line": "sep=;\n" + delimited(delimiter=";"),
    "other names": delimited([["Doc ID ", " HEADLINE", "Body", "Tags"], *ROWS]),
    "spaced labels": CLEAN.replace("a|b", " b | a |a"),
    "index column": delimited([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "empty last column": delimited([[*row, ""] for row in [HEADER, *ROWS]]),
    "repeated header": delimited([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", ["a.csv", "a.TSV"])
@pytest.mark.parametrize("variant", AS_SAVED)
def test_a_table_as_people_save_it(save, read, name, variant):
    assert read(save(name, AS_SAVED[variant])) == RECORDS


def test_every_table_format_gives_the_same_records(save, read):
    objects = [dict(zip(HEADER, record, strict=True)) for record in RECORDS]
    save("a.jsonl", "\n\n".join(map(json.dumps, objects)))
    pq.write_table(pa.Table.from_pylist(objects), "a.parquet")
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet()
    for row in [["A title"], [], HEADER, ROWS[0], [8, *ROWS[1][1:]], ROWS[2]]:
        sheet.append(row)
    sheet["C6"].data_type = "s"
    book.save("a.xlsx")
    book.save("workbook.csv")
    for name in ("a.jsonl", "a.parquet", "a.xlsx", "workbook.csv", save("no-suffix", CLEAN)):
        assert read(name) == RECORDS


def test_a_workbook_with_two_tables_needs_its_sheet_named(read):
    book = openpyxl.Workbook()
    for name in ("one", "two"):
        sheet = book.create_sheet(name)
        sheet.append(["text"])
        sheet.append([name])
    book.save("a.xlsx")
    with pytest.raises(UserError, match=r"corpus\.sheet"):
        read("a.xlsx")
    assert read("a.xlsx", sheet="two") == [("1", "", "two", None)]


def test_a_label_merged_over_several_rows_belongs_to_each(read):
    book = openpyxl.Workbook()
    for row in [[], [None, "label", "text"], [None, "a", "one"], [None, None, "two"]]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save("a.xlsx")
    assert read("a.xlsx") == [("1", "", "one", ["a"]), ("2", "", "two", ["a"])]


def test_windows_1252_is_named_and_never_guessed(save, read):
    save("a.csv", CLEAN.encode("cp1252"))
    with pytest.raises(UserError, match=r"a\.csv, line 2: .*corpus\.encoding"):
        read("a.csv")
    assert read("a.csv", encoding="cp1252") == RECORDS
    assert read(save("b.csv", CLEAN.encode("utf-16")), encoding="cp1252") == RECORDS


def test_text_that_looks_like_a_header_drops_no_rows(save, read):
    rows = [["text", "spam"], ["first", "0"], ["x\na,message,b,c,d\ny", "1"]]
    assert [row[2] for row in read(save("a.csv", delimited(rows)))] == [rows[1][0], rows[2][0]]


@pytest.mark.parametrize("header", ["", "label\ttext\n"])
@pytest.mark.parametrize("first", ['"Unclosed and on', '"Hi" she said', 'a 5" disk'])
def test_bare_quotes_in_tsv_are_text(save, read, header, first):
    texts = [first, "message", 'closed"', '"whole"']
    content = header + "".join(f"x\t{text}\n" for text in texts)
    assert [row[2] for row in read(save("a.txt", content))] == texts


@pytest.mark.parametrize(
    ("header", "cells", "settings", "expected"),
    [
        ("labels", ["a, b", "c"], {}, [["a", "b"], ["c"]]),
        ("labels", ["x, y; a", "x, y"], {}, [["a", "x, y"], ["x, y"]]),
        ("category", ["Food, Drink", "c"], {}, [["Food, Drink"], ["c"]]),
        ("labels", ["a,b", "c|d"], {"label_separator": ""}, [["a,b"], ["c|d"]]),
        ("labels", ["a b", ""], {"label_separator": " "}, [["a", "b"], None]),
        ("labels", ["a", ""], {"blank_labels": "none"}, [["a"], []]),
        ("tags", ["['b', 'a']", "['c' 'd']", "[]"], {}, [["a", "b"], ["c", "d"], []]),
        ("kind", ["0", "[x]"], {"label_column": "KIND"}, [["0"], ["[x]"]]),
        ("spam", ["1", "0", ""], {}, [["spam"], [], None]),
    ],
)
def test_labels_in_a_cell(save, read, header, cells, settings, expected):
    save("a.csv", delimited([["text", header], *(["t", cell] for cell in cells)]))
    assert [row[3] for row in read("a.csv", labelled=True, **settings)] == expected


def test_named_columns(save, read):
    save("a.csv", "key,q,a,toxic,rude,votes\nk,Why?,Because,1,TRUE,7\nl,,Just so,0,0,1\n")
    settings = {"id_column": "key", "text_columns": ["q", "a"], "flag_columns": ["toxic", "rude"]}
    assert read("a.csv", **settings) == [
        ("k", "", "Why?\nBecause", ["rude", "toxic"]),
        ("l", "", "Just so", []),
    ]


def test_json_values_of_other_types(save, read):
    lines = [
        '{"text": "a", "id": 123456789012345678901234567890}',
        '{"text": null, "id": 2.0, "label": 0}',
        '{"text": NaN, "label": true}',
    ]
    assert read(save("a.jsonl", "\n".join(lines)), labelled=True) == [
        ("123456789012345678901234567890", "", "a", None),
        ("2", "", "", ["0"]),
        ("a.jsonl:3", "", "", ["true"]),
    ]


def test_labels_that_begin_far_down_are_found(save, read):
    save("a.jsonl", '{"text": "a"}\n' * 1500 + '{"text": "b", "labels": ["x"]}')
    assert read("a.jsonl", labelled=True)[-1] == ("1501", "", "b", ["x"])


def test_parquet_with_other_columns_and_types(read):
    columns = {
        "at": pa.array([1, 2], pa.timestamp("ns")),
        "ID": [7, None],
        "text": pa.array(["a", None], pa.large_string()),
        "label": pa.array(["x", "x"]).dictionary_encode(),
    }
    pq.write_table(pa.table(columns), "a.parquet")
    assert read("a.parquet") == [("7", "", "a", ["x"]), ("a.parquet:2", "", "", ["x"])]


def test_fasttext_and_plain_lines(save, read):
    save("a.txt", "__label__b __label__a one two\n\nthree __label__c\nfour\n")
    assert read("a.txt") == [
        ("1", "", "one two", ["a", "b"]),
        ("2", "", "three", ["c"]),
        ("3", "", "four", None),
    ]
    save("b.txt", 'Hello, "text", there\r\n\r\nsecond')
    assert read("b.txt") == [("1", "", 'Hello, "text", there', None), ("3", "", "second", None)]
