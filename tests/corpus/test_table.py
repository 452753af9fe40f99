import csv
import io
import unicodedata

import openpyxl
import pandas as pd
import pytest
from corpus.findings import kinds, messages
from hypothesis import example, given, settings
from hypothesis import strategies as st

from timbrel.corpus.table import read_table
from timbrel.support.errors import CorpusError

SPEAKERS = ["NA", "007", "Søren", "Zoë O\u2019Neil", "null"]
HEADERS = {
    "file": ["file", "path", "File Name", "FILENAME"],
    "speaker": ["speaker", "speaker_id", "SpkrID", "Speaker"],
    "emotion": ["emotion", "EMOTION"],
    "arousal": ["arousal", "activation", "EmoAct"],
    "split": ["split", "Split_Set"],
}
SPELLINGS = {"angry": "Anger", "sad": "SAD", "train": "Training", "dev": "validation", "test": "Test"}
PATHS = {
    "clean": lambda root, file: file,
    "backslashes": lambda root, file: ".\\" + file.replace("/", "\\"),
    "absolute": lambda root, file: str(root / file),
    "another machine": lambda root, file: "C:\\Users\\me\\" + file.replace("/", "\\"),
    "from above": lambda root, file: f"{root.name}/{file}",
    "letter case": lambda root, file: file.upper(),
    "no extension": lambda root, file: file.removesuffix(".wav"),
}
STYLE = st.fixed_dictionaries(
    {
        "separator": st.sampled_from([",", ";", "\t", "xlsx"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "paths": st.sampled_from(list(PATHS)),
        "headers": st.tuples(*map(st.sampled_from, HEADERS.values())),
        "columns": st.permutations(range(len(HEADERS))),
        "order": st.permutations(range(10)),
        **dict.fromkeys(["decimal comma", "title", "empty rows", "spaces", "spelling"], st.booleans()),
    }
)


@pytest.fixture(scope="module")
def clean(new_folder):
    folder = new_folder()
    rows = folder.rows(SPEAKERS, "12")
    for row in rows:
        row["split"] = {"NA": "test", "007": "dev"}.get(row["speaker"], "train")
        del row["sentence"]
    return folder, rows, folder.prepare(rows=rows).clips


def save(folder, rows, style):
    table = [list(style["headers"])]
    for row in (rows[index] for index in style["order"]):
        cells = {**row, "file": PATHS[style["paths"]](folder.root, row["file"])}
        cells["arousal"] = str(row["arousal"]).replace(".", "," if style["decimal comma"] else ".")
        table.append([SPELLINGS.get(cell, cell) if style["spelling"] else cell for cell in cells.values()])
    pad = " " * style["spaces"]
    table = [[pad + row[index] + pad for index in style["columns"]] for row in table]
    if style["empty rows"]:
        table[3:3] = [[], [""] * len(HEADERS)]
    if style["title"]:
        table[:0] = [["Ratings; spring, final"], ["File", "ratings.xlsx"], []]
    if style["separator"] == "xlsx":
        book = openpyxl.Workbook()
        for row in table:
            book.active.append(row)
        book.save(folder.root / "messy.xlsx")
        return "messy.xlsx"
    text = io.StringIO()
    dialect = {
        "delimiter": style["separator"],
        "lineterminator": style["newline"],
        "quoting": style["quoting"],
    }
    csv.writer(text, **dialect).writerows(table)
    (folder.root / "messy.csv").write_bytes(text.getvalue().encode(style["encoding"]))
    return "messy.csv"


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(STYLE)
def test_any_way_of_saving_gives_the_clean_result(clean, style):
    folder, rows, expected = clean
    prepared = folder.prepare(table=save(folder, rows, style))
    assert not kinds(prepared, "error") | kinds(prepared, "dropped")
    pd.testing.assert_frame_equal(prepared.clips, expected)


def test_ids_stay_text(clean):
    _, rows, clips = clean
    assert dict(zip(clips["file"], clips["speaker"], strict=True)) == {r["file"]: r["speaker"] for r in rows}
    assert clips.set_index("file").loc["007/2.wav", "arousal"] == 2.5


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.binary(max_size=60) | st.text('file,;\t"\r\n a1', max_size=40).map(lambda t: f"file{t}".encode()))
@example(b"x" * 200_000)
def test_any_bytes_give_rows_or_one_clear_error(clean, data):
    path = clean[0].root / "junk.csv"
    path.write_bytes(data)
    try:
        assert "file" in read_table(path, {})[0]
    except CorpusError as error:
        assert "junk.csv" in str(error)


def test_a_workbook_is_read_as_it_is_shown(folder):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("clips")
    for row in [["file", "speaker", "sentence", "arousal"], ["a.wav", 7, 3.0, 2.5]]:
        sheet.append(row)
    sheet["B2"].number_format = "000"
    book.save(path := folder.root / "manifest.xlsx")
    assert read_table(path, {})[0].iloc[0].tolist() == ["manifest.xlsx row 2", "a.wav", "007", "3", "2.5"]
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(CorpusError, match="several sheets"):
        read_table(path, {})


def test_other_columns_can_be_mapped_or_ignored(folder):
    rows = [
        {"Datei": r["file"], "Wer": r["speaker"], "EmoAct": r["arousal"], "set": "x"} for r in folder.rows()
    ]
    with pytest.raises(CorpusError, match=r"Datei.*data.columns.file"):
        folder.prepare(rows=rows)
    assert "Wer" in messages(folder.prepare(columns={"file": "Datei"}), "unused columns")
    prepared = folder.prepare(columns={"file": "Datei", "speaker": "wer", "split": ""})
    assert set(prepared.clips["speaker"]) == set("abcde")
    assert not prepared.findings[1:]
    with pytest.raises(CorpusError, match='is "Who"'):
        folder.prepare(columns={"file": "Datei", "speaker": "Who"})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"path,filename\na,b\n", '"path" and "filename" could each be the file column'),
        (b"file,arousal,Arousal\na,1,2\n", "could each be the arousal column"),
        (b'file,speaker\na.wav,"Al\nb.wav,Bo\nc.wav,Cy\n', "row 2: a quote"),
        (b'file,speaker\na.wav,"Al\nb.wav,Bo"\nc.wav,Cy\n', "row 2: a quote"),
        ("file\na.wav".encode("utf-16-le"), "encoding"),
        (b"a.wav,anna\n", 'no "file" column'),
        (b"", 'no "file" column'),
        (b"file,speaker\n", "lists no clips"),
    ],
)
def test_an_ambiguous_table_names_the_cause(folder, data, cause):
    (folder.root / "manifest.csv").write_bytes(data)
    with pytest.raises(CorpusError, match=cause):
        folder.prepare()


def test_ambiguous_cells_are_errors_by_row(folder):
    for name in ("a/1.wav", "b/1.wav", "c.wav"):
        folder.clip(name)
    (folder.root / "manifest.csv").write_text(
        'file,end,arousal,split\nc.wav,0.25,2,5,train\n1.wav,0.25,3,\nc.wav,"1,234",3,holdout\nc.wav,0.25,3,\n'
    )
    prepared = folder.prepare()
    assert "row 2 has 5 cells under 4 headers" in messages(prepared, "extra cells")
    assert "row 3 (1.wav): this could be a/1.wav, b/1.wav" in messages(prepared, "ambiguous path")
    assert 'row 4 (c.wav): end is "1,234"' in messages(prepared, "ambiguous number")
    assert 'split is "holdout"' in messages(prepared, "unknown split")


def test_names_match_across_case_and_composition(folder):
    rows = folder.rows([unicodedata.normalize("NFD", "Zoë"), "Al", "7", "007"])
    rows[0]["file"] = unicodedata.normalize("NFC", rows[0]["file"])
    rows[5]["speaker"] = "AL"
    rows[6]["speaker"] = "Unknown"
    rows[7] |= {"speaker": "\uff21l", "emotion": "Anger.", "arousal": "\uff14,5"}
    rows.append({"file": "Total", "arousal": 250})
    prepared = folder.prepare(rows=rows)
    assert prepared.clips["speaker"].value_counts().to_dict() == {"Zoë": 5, "Al": 4, "7": 5, "007": 5, "": 1}
    assert prepared.clips.set_index("file").loc["Al/3.wav", ["emotion", "arousal"]].tolist() == ["angry", 4.5]
    assert not kinds(prepared, "error")
    assert '"7" and "007" count as two' in messages(prepared, "spelling")


def test_units_a_total_and_a_full_stop_change_nothing(folder):
    rows = [{"speaker": row["speaker"]} | row for row in folder.rows()]
    expected = folder.prepare(rows=rows).clips
    rows[3]["speaker"] += "."
    prepared = folder.prepare(
        rows=[{"speaker": "", "arousal": "-"}, *rows, {"speaker": "Total", "arousal": 70}]
    )
    assert not kinds(prepared, "error") | kinds(prepared, "dropped")
    pd.testing.assert_frame_equal(prepared.clips, expected)


def test_which_table_is_read(folder):
    rows = folder.rows()
    folder.write([{"name": "a", "age": 30}], "people.csv")
    folder.write(rows, "labels.csv")
    assert folder.prepare().clips["arousal"].notna().all()
    folder.write(rows[:20], "old.tsv")
    with pytest.raises(CorpusError, match=r"labels.csv, old.tsv"):
        folder.prepare()
    assert len(folder.prepare(table="old.tsv").clips) == 20
    assert len(folder.prepare(rows=rows[:15]).clips) == 15


def test_a_missing_file_never_borrows_a_namesake(folder, tmp_path):
    rows = folder.rows()
    rows[0]["file"] = "gone/1.wav"
    rows[1]["file"] = "/elsewhere/gone/2.wav"
    rows[2]["file"] = str((folder.root / rows[2]["file"]).rename(tmp_path / "outside.wav"))
    prepared = folder.prepare(rows=rows)
    assert messages(prepared, "missing").count("no such file") == 2
    assert str(tmp_path / "outside.wav") in set(prepared.clips["file"])
    assert "outside files" in kinds(prepared, "note")
