"""Several tables, other tools' folders, and what the names of folders mean."""

from itertools import product

import pytest
from corpus.findings import kinds, members, messages

from timbrel.corpus.reading import read_corpus
from timbrel.corpus.settings import DataSettings
from timbrel.support.errors import CorpusError


def read(folder, *columns):
    corpus = read_corpus(folder.root, DataSettings())
    assert not kinds(corpus, "error")
    return sorted(map(tuple, corpus.rows[list(columns)].drop_duplicates().to_numpy().tolist()))


@pytest.mark.parametrize("name", ["mine_{}.csv", "{}.tsv", "{}-labels.csv", "labels/{}.csv", "{}/clips.csv"])
def test_a_table_for_each_split(folder, name):
    rows = folder.rows("abcd", "1234")
    for split, sentences in (("train", "123"), ("test", "4")):
        (folder.root / name.format(split)).parent.mkdir(exist_ok=True)
        folder.write([row for row in rows if row["sentence"] in sentences], name.format(split))
    prepared = folder.prepare("speaker")
    assert not kinds(prepared, "error")
    assert (len(prepared.clips), members(prepared, "sentence")["test"]) == (16, {"4"})


@pytest.mark.parametrize("top", ["", "data/"])
def test_hugging_face_folders_with_the_same_names_in_each(folder, top):
    for split, speaker in (("train", "a"), ("validation", "b"), ("test", "c")):
        folder.clip(f"{top}{split}/1.wav")
        folder.write([{"file_name": "1.wav", "speaker_id": speaker}], f"{top}{split}/metadata.csv")
    assert read(folder, "speaker", "split", "file") == [
        ("a", "train", f"{top}train/1.wav"),
        ("b", "dev", f"{top}validation/1.wav"),
        ("c", "test", f"{top}test/1.wav"),
    ]


def test_folders_name_the_speakers_that_their_tables_do_not(folder):
    for split in ("train", "test"):
        rows = [{"file_name": folder.clip(f"{split}/{name}/1.wav").partition("/")[2]} for name in "ab"]
        folder.write(rows, f"{split}/metadata.csv")
    assert read(folder, "speaker", "split") == sorted(product("ab", ("train", "test")))


def test_a_stray_table_in_a_folder_is_not_the_corpus(folder):
    rows = folder.rows("ab")
    (folder.root / "results").mkdir()
    folder.write(rows[:1], "results/test.csv")
    assert len(read(folder, "file")) == 10


def test_common_voice(folder):
    texts = ['"Come in," she said.', '"Never closed', "Plain.", 'Closed"']
    lines = {
        name: [
            f"{name}\t{folder.clip(f'clips/{name}{n}.mp3')[6:]}\t{text}\t2" for n, text in enumerate(texts)
        ]
        for name in "abcd"
    }

    def write(table, names):
        rows = [line for name in names for line in lines[name]]
        (folder.root / f"{table}.tsv").write_text("\n".join(["client_id\tpath\tsentence\tup_votes", *rows]))

    write("validated", "abc")
    write("invalidated", "d")
    (folder.root / "reported.tsv").write_text('sentence,reason\n"Oh" no,x\n')
    assert read(folder, "speaker", "sentence") == sorted(product("abc", texts))
    for split, name in zip(("train", "dev", "test"), "abc", strict=True):
        write(split, name)
    assert read(folder, "speaker", "split") == [("a", "train"), ("b", "dev"), ("c", "test")]


def test_a_stray_quote_in_a_tsv_label_is_still_refused(folder):
    (folder.root / "manifest.tsv").write_text('file\tspeaker\na.wav\t"Al\nb.wav\tAl\n')
    with pytest.raises(CorpusError, match="row 2: a quote"):
        folder.prepare()


def test_kaldi(folder):
    files = {f"{name}{n}": folder.clip(f"wav/batch{n}/{name} {n}.wav", 1) for name in "ab" for n in "01"}
    (folder.root / "wav.scp").write_text("".join(f"{key} {file}\r\n" for key, file in files.items()))
    (folder.root / "utt2spk").write_text("".join(f"{key}\t{key[0]}\n" for key in files))
    assert read(folder, "speaker", "file") == [(key[0], file) for key, file in files.items()]
    (folder.root / "segments").write_text("a1 a0 0 0.5\nb1 a0 0.5 -1\n")
    clips = folder.prepare("speaker").clips
    assert dict(zip(clips["id"], clips["speaker"], strict=True)) == {
        "wav/batch0/a 0.wav@0.0-0.5": "a",
        "wav/batch0/a 0.wav@0.5-": "b",
    }


def test_kaldi_folders_for_each_split(folder):
    for split, name in (("train", "a"), ("test_clean", "b")):
        (data := folder.root / "data" / split).mkdir(parents=True)
        (data / "wav.scp").write_text(f"u /export/corpus/{folder.clip(f'audio/{name}.wav')}\n")
        (data / "utt2spk").write_text(f"u {name}\n")
    assert read(folder, "file", "speaker", "split") == [
        ("audio/a.wav", "a", "train"),
        ("audio/b.wav", "b", "test"),
    ]


def test_a_command_in_wav_scp_is_never_run(folder):
    (folder.root / "wav.scp").write_text(f"u touch {folder.root / 'ran'} |\n")
    assert "wav.scp line 1 is a command" in messages(folder.prepare("speaker"), "command")
    assert not (folder.root / "ran").exists()


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        ("01Angry 02Neutral", [("", "angry"), ("", "neutral")]),
        ("1_sad 2_joy 3_anxiety", [("", "anxiety"), ("", "happy"), ("", "sad")]),
        ("OAF_sad OAF_Fear YAF_sad", [("OAF", "fearful"), ("OAF", "sad"), ("YAF", "sad")]),
        ("male_sad male_fear female_sad", [("", "fearful"), ("", "sad")]),
        ("Female/al Male/bo", [("al", ""), ("bo", "")]),
        ("part1/al part2/bo", [("al", ""), ("bo", "")]),
        ("train-clean-100/al dev-other/bo", [("al", ""), ("bo", "")]),
        ("f1 m1", [("f1", ""), ("m1", "")]),
        ("Joy Val Seth", [("Joy", ""), ("Seth", ""), ("Val", "")]),
    ],
)
def test_what_folders_mean(folder, folders, labels):
    for name in folders.split():
        folder.clip(f"{name}/1.wav")
    assert read(folder, "speaker", "emotion") == labels


def test_speaker_folders_take_every_format_once(folder):
    for name in ("a/1.wav", "a/1.mp4", "b/1.3gp", "b/2.aiff", "b/notes.txt"):
        folder.clip(name)
    assert read(folder, "file") == [("a/1.wav",), ("b/1.3gp",), ("b/2.aiff",)]
    assert "1 file was passed over" in messages(folder.prepare("speaker"), "layout")
    folder.write([{"file": "a/1"}])
    assert read(folder, "file") == [("a/1.wav",)]


def test_a_missing_column_gets_the_headers_and_the_mapping(folder):
    prepared = folder.prepare("speaker", [{"file": row["file"], "Wer": "x"} for row in folder.rows()])
    assert "(file, Wer) holds the labels, write `columns: {speaker: HEADER}`" in messages(
        prepared, "no labels"
    )


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        ("al/session1 al/Session_2 bo/al_day3", [("al", "session1"), ("al", "session_2"), ("bo", "day3")]),
        ("al/day1 al/day1_mic2 bo/2024-05-17_10-00-09", [("al", "day1"), ("bo", "2024-05-17")]),
        ("al bo noisy/al noisy/bo", [("al", ""), ("bo", "")]),
        ("day1/al day2/al day2/bo", [("al", "day1"), ("al", "day2"), ("bo", "day2")]),
        ("al/monday bo/2024-05-17 bo/extra", [("al", "monday"), ("bo", ""), ("bo", "2024-05-17")]),
        ("al/sad/call1 bo/happy/call2", [("al", "call1"), ("bo", "call2")]),
        ("al/read al/free bo/read", [("al", ""), ("bo", "")]),
        ("al/part1 al/mp3 bo/part2", [("al", ""), ("bo", "")]),
        ("call1 Friday", [("Friday", ""), ("call1", "")]),
    ],
)
def test_which_folders_are_sessions(folder, folders, labels):
    for name in folders.split():
        folder.clip(f"{name}/1.wav")
    assert read(folder, "speaker", "session") == labels
