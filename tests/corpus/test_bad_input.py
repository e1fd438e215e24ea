import gzip
import io
import json
import tarfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from termsets_spark.corpus import streams
from termsets_spark.errors import UserError

GOOD = '{"text": "fine", "label": "a"}\n'
PHRASES = "".join(f"l{n}\tsome words\n" for n in range(6))


def tar_of(*names):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name in names:
            tar.addfile(tarfile.TarInfo(name))
    return stream.getvalue()


REFUSED = {
    "quote.csv": ('text,label\nok,a\n"open,b\nmore,c\n', "line 3: unclosed quote"),
    "long.csv": ("text,label\nok,a\none, two,b\n", "line 3: wrong number of cells"),
    "shifted.csv": ("text,label,\none, two,b\n", "line 2: wrong number of cells"),
    "cut.csv": ("id,text,label\n1,ok,a\n2,cu", "line 3: wrong number of cells"),
    "names.csv": ("foo,bar\n1,2\n", "no text column among 'foo', 'bar'.*corpus.text_columns"),
    "unlabelled.csv": ("text,bar\n1,2\n", "no label column among 'text', 'bar'.*label_column"),
    "rivals.csv": ("body,abstract,label\na,b,c\n", "'body' and 'abstract' both fit"),
    "commas.csv": ('text,label\nx,a\ny,b\nz,"a,b"\n', "corpus.label_separator"),
    "unmarked.csv": ("text,label\nx,a\n".encode("utf-16-le"), "corpus.encoding"),
    "header.csv": ("text,label\n", "holds no documents"),
    "header.tsv": ("intent\tutterance\n" + PHRASES, "no text column among 'intent'"),
    "empty.jsonl": ("", "holds no documents"),
    "cut.jsonl": (GOOD * 40 + "\n" + GOOD[:12], "line 42: broken JSON"),
    "array.json": (f"[{GOOD},{GOOD}", "line 3: broken or cut-off JSON"),
    "keys.jsonl": (GOOD + '{"body": "b", "label": "a"}', "corpus.text_columns"),
    "nested.jsonl": ('{"text": {"a": 1}, "label": "a"}', "line 1: unusable value"),
    "hot.jsonl": ('{"text": "a", "labels": [0, 1, 0]}', "flags without names"),
    "unlabelled.jsonl": ('{"text": "a", "x": "y"}', "no label column among 'text', 'x'"),
    "clash.csv": ("id,text,label\n1,a,x\n1,a,y\n", "line 3: the id '1' .* line 2"),
    "cut.jsonl.gz": (gzip.compress(GOOD.encode() * 99)[:-9], "cut off"),
    "cut.tar": (tar_of("a/1", "b/2", "b/3")[:1024], "cut off"),
    "cut.tar.gz": (gzip.compress(tar_of("a/1", "b/2"))[:-4], "cut off"),
    "cut.zip": (b"PK\3\4 and no more", "cut off"),
    "cut.parquet": (b"PAR1\x15 and no more", "cut off"),
    "cut.xlsx": (b"PK\3\4 and no more", "not a readable workbook"),
    "cut.xml": ("<PubmedArticleSet>\n<PubmedArticle>\n</Oops>", "line 3: broken XML"),
    "other.xml": ("<html><p>Not found</p></html>", "not PubMed XML"),
    "cut.sgm": ('<REUTERS NEWID="1">\n<TEXT>', "line 1: cut-off story"),
    "frame.pkl": (b"\x80\x05\x95\0\0\0\xff", "not text"),
    "plain.txt": ("just some words\n", "no labels"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_message_names_the_file_and_the_cause(save, read, name):
    content, cause = REFUSED[name]
    with pytest.raises(UserError, match=cause) as refusal:
        read(save(name, content), labelled=True)
    assert name in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "cause"),
    [("gone.csv", "does not exist"), ("*.csv", "No file matches"), (".", "holds no files")],
)
def test_nothing_to_read(read, source, cause):
    with pytest.raises(UserError, match=cause):
        read(source)


def test_bad_records_are_set_aside_and_counted(save, loaded, read):
    save("a.csv", b'id,text\n1,one\n2,"open\n3,three\n4,a,b\n5,caf\xe9\n1,other\n6,"six"\n')
    assert [row[2] for row in read("a.csv", skip_bad=True)] == ["one", "three", "six"]
    corpus = loaded("a.csv", skip_bad=True)
    rejects = [json.loads(line) for line in Path(corpus.rejects).read_text().splitlines()]
    assert [(reject["line"], reject["reason"]) for reject in rejects] == [
        (3, "unclosed quote"),
        (5, "wrong number of cells"),
        (6, "undecodable bytes"),
        (7, "conflicting id"),
    ]
    assert rejects[0]["raw"] == '2,"open\n'
    assert corpus.skipped == {reject["reason"]: 1 for reject in rejects}
    assert loaded("a.csv", "test", skip_bad=True).rejects == "rejected-test.jsonl"


def test_a_broken_first_or_only_line_of_json_can_be_set_aside(save, loaded):
    save("c/1.jsonl", '{"text": "cut",\n' + GOOD)
    save("c/2.json", GOOD[:12])
    corpus = loaded("c", skip_bad=True)
    assert (corpus.documents, corpus.skipped) == (1, {"broken JSON": 2})


def test_rejects_never_overwrite_the_input(save, read):
    with pytest.raises(UserError, match="overwrite the input"):
        read(save("rejected.jsonl", GOOD + "{"), skip_bad=True)


@pytest.mark.parametrize("source", ["a.jsonl", "docs", "a.nbib", "a.parquet"])
def test_a_record_past_the_limit_is_refused(save, read, source):
    lines = "some words\n" * 150_000
    save("a.jsonl", json.dumps({"text": lines}))
    save("docs/a/1", lines)
    save("docs/b/2", "short")
    save("a.nbib", f"PMID- 1\nAB  - {lines}")
    pq.write_table(pa.table({"text": [lines]}), "a.parquet")
    with pytest.raises(UserError, match=r"corpus\.max_record_mb"):
        read(source, max_record_mb=1)
    assert read(source)


@pytest.mark.parametrize("source", ["a.txt.gz", "a.zip"])
def test_expansion_past_the_limit_is_refused(save, read, monkeypatch, source):
    monkeypatch.setattr(streams, "FREE_EXPANSION", 1 << 20)
    content = b"x" * (2 << 20)
    save("a.txt.gz", gzip.compress(content))
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", content)
    with pytest.raises(UserError, match=r"corpus\.max_expansion"):
        read(source)
    assert len(read(source, max_expansion=5000)) == 1
