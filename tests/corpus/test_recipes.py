"""Known layouts. EmoDB is real; the other trees are invented miniatures."""

from itertools import product

import pytest
from corpus.findings import kinds, members, messages

from timbrel.corpus.prepare import prepare
from timbrel.corpus.settings import DataSettings
from timbrel.support.errors import CorpusError
from timbrel.tasks.catalogue import get_task


def labels(prepared, file, *columns):
    assert not kinds(prepared, "error")
    return prepared.clips.set_index("file").loc[file, list(columns)].tolist()


def test_emodb(corpora, tmp_path):
    prepared = prepare(
        corpora / "emodb",
        get_task("speaker").requirements,
        DataSettings(),
        tmp_path / "splits.csv",
        tmp_path,
        0,
    )
    assert (prepared.info.layout, len(prepared.clips)) == ("EmoDB", 535)
    assert [finding.kind for finding in prepared.findings] == ["same session"]
    assert prepared.clips["emotion"].value_counts().to_dict() == {
        "angry": 127, "bored": 81, "neutral": 79, "happy": 71, "fearful": 69, "sad": 62, "disgusted": 46,
    }  # fmt: skip
    sentences = members(prepared, "sentence")
    assert sentences["test"] == {"b01", "b02", "b03", "b09", "b10"}
    assert (len(sentences["train"]), len(sentences["dev"])) == (4, 1)


def test_emotale(folder):
    lines = [
        "file," + ",".join(f"a{listener}_{field}" for listener in "123" for field in ("A", "V", "D", "cat"))
    ]
    for speaker in range(1, 19):
        folder.clip(f"wav/DK_{speaker:03}_B_2.wav")
        lines.append(f"DK_{speaker:03}_B_2.wav,1,2,3,B,2,3,4,N,3,4,5,B")
    (folder.root / "annotations.csv").write_text("\n".join([*lines, "EN_001_A_1.wav" + ",1,1,1,A" * 3]))
    prepared = folder.prepare(max_unusable=0.1)
    found = labels(prepared, "wav/DK_003_B_2.wav", "speaker", "emotion", "arousal", "valence", "dominance")
    assert found == ["003", "bored", 2, 3, 4]
    assert members(prepared, "speaker")["test"] == {"001", "005", "008", "011", "014", "017"}
    assert len(members(prepared, "speaker")["dev"]) == 3
    assert "EN_001_A_1.wav" in messages(prepared, "missing")
    (folder.root / "annotations.csv").write_text("file,x\n")
    with pytest.raises(CorpusError, match="published table"):
        folder.prepare()


def test_cremad(folder):
    for actor, sentence in product((1001, 1040), ("DFA", "IEO", "ITH", "TIE")):
        folder.clip(f"AudioWAV/{actor}_{sentence}_FEA_XX.wav")
        folder.clip(f"AudioMP3/{actor}_{sentence}_FEA_XX.mp3")
    folder.clip("AudioWAV/1040_ITH_SAD_X.wav")
    prepared = folder.prepare("speaker")
    assert labels(prepared, "AudioWAV/1040_ITH_SAD_X.wav", "speaker", "emotion") == ["1040", "sad"]
    assert (len(prepared.clips), members(prepared, "sentence")["test"]) == (9, {"TIE"})


def test_ravdess_has_two_sentences_so_dev_is_cut_from_train(folder):
    for actor, emotion, sentence in product("123", "12345678", "12"):
        folder.clip(f"Actor_0{actor}/03-01-0{emotion}-01-0{sentence}-01-0{actor}.wav")
    folder.clip("Actor_01/03-02-01-01-01-01-01.wav")  # song
    prepared = folder.prepare("speaker")
    found = labels(prepared, "Actor_02/03-01-06-01-01-01-02.wav", "speaker", "emotion", "sentence")
    assert (found, len(prepared.clips)) == (["02", "fearful", "01"], 48)
    sentences = members(prepared, "sentence")
    assert sentences["train"] == sentences["dev"] != sentences["test"]
    assert members(prepared, "speaker")["dev"] == {"01", "02", "03"}


MSP = [  # class, speaker, split
    ("A", "1", "Train"),
    ("X", "2", "Train"),
    ("N", "Unknown", "Train"),
    ("H", "4", "Train"),
    ("S", "3", "Development"),
    ("U", "4", "Test1"),
    ("C", "Unknown", "Test1"),
    ("F", "5", "Test2"),
]


@pytest.mark.parametrize("layout", ["labels_consensus.csv", "labels_concensus.csv", "text"])
def test_msp_podcast(folder, layout):
    audio = "Audio" if layout == "text" else "Audios"
    rows = [(f"MSP-PODCAST_9999_{index:04}.wav", *row) for index, row in enumerate(MSP)]
    for name in [*(row[0] for row in rows), "MSP-PODCAST_test3_0001.wav"]:
        folder.clip(f"{audio}/{name}")
    (folder.root / "Labels").mkdir()
    if layout == "text":
        blocks = [
            f"{name}; {code}; A:3.2; V:4.0; D:3.6;\nWORKER01; Sad; A:1; V:1; D:1;\n"
            for name, code, *_ in rows
        ]
        (folder.root / "Labels/labels.txt").write_text("\n".join(blocks))
        (folder.root / "Partitions.txt").write_text("\n".join(f"{row[3]}; {row[0]}" for row in rows))
        speakers = "\n".join(f"{row[0]}; {row[2]}" for row in rows)
        (folder.root / "Speaker_ids.txt").write_text(f"Speaker_1; Male\n*****\n{speakers}")
    else:
        lines = [f"{name},{code},3.2,4.0,3.6,{speaker},Male,{split}" for name, code, speaker, split in rows]
        header = "FileName,EmoClass,EmoAct,EmoVal,EmoDom,SpkrID,Gender,Split_Set"
        (folder.root / "Labels" / layout).write_text("\n".join([header, *lines]))

    prepared = folder.prepare()
    assert labels(prepared, f"{audio}/{rows[0][0]}", "arousal", "valence", "dominance") == [3.2, 4, 3.6]
    assert prepared.clips[["emotion", "speaker", "split"]].to_numpy().tolist() == [
        ["angry", "1", "train"],
        ["", "2", "train"],
        ["neutral", "", "train"],
        ["sad", "3", "dev"],
        ["surprised", "4", "test"],
        ["contemptuous", "", "test"],
    ]
    assert prepared.info.scale == (1, 7)
    assert "0003.wav): the official split has speaker 4 in test" in messages(prepared, "official overlap")
    assert members(folder.prepare(test_sets=["Test2"]), "speaker")["test"] == {"5"}


def test_iemocap(folder):
    for session in "12":
        dialog, lines = f"Ses0{session}F_impro01", ["% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]"]
        for turn, emotion, valence in [("M000", "fru", 2.5), ("F000", "xxx", 5.5), ("F001", "neu", 9)]:
            folder.clip(f"Session{session}/sentences/wav/{dialog}/{dialog}_{turn}.wav")
            lines += [
                f"[1.0000 - 2.5000]\t{dialog}_{turn}\t{emotion}\t[{valence}, 3.0000, 2.0000]",
                "C-E1:\tSad;",
            ]
        path = folder.root / f"Session{session}/dialog/EmoEvaluation/{dialog}.txt"
        path.parent.mkdir(parents=True)
        path.write_text("\n".join(lines))
    prepared = folder.prepare(max_unusable=0.5)
    file = "Session1/sentences/wav/Ses01F_impro01/Ses01F_impro01_M000.wav"
    found = labels(prepared, file, "speaker", "emotion", "valence", "arousal", "dominance")
    assert found == ["Ses01M", "frustrated", 2.5, 3, 2]
    assert set(prepared.clips["emotion"]) == {"frustrated", ""}
    assert kinds(prepared, "dropped") == {"off the scale"}
    assert set(prepared.clips["session"]) == {""}


@pytest.mark.parametrize(
    ("layout", "pattern", "speaker", "session"),
    [
        ("LibriSpeech", "test-clean/1{0}/2{1}/1{0}-2{1}-000{2}.flac", "11", "22"),
        ("VoxCeleb", "wav/id1000{0}/-aB_c0000{1}Z/0000{2}.wav", "id10001", "-aB_c00002Z"),
        ("VoxCeleb", "dev/aac/id0001{0}/-aB_c0000{1}Z/0000{2}.m4a", "id00011", "-aB_c00002Z"),
    ],
)
def test_chapters_and_videos_are_sessions(folder, layout, pattern, speaker, session):
    files = [folder.clip(pattern.format(*numbers)) for numbers in product("12", "123", "12")]
    prepared = folder.prepare("speaker")
    assert (prepared.info.layout, prepared.findings) == (layout, [])
    assert labels(prepared, pattern.format(1, 2, 1), "speaker", "session") == [speaker, session]
    assert prepared.clips.groupby(["speaker", "session"])["split"].nunique().eq(1).all()
    folder.write([{"file": file, "speaker": "x"} for file in files], "mine.csv")
    assert folder.prepare("speaker").info.layout == "table"


def test_susas(folder):
    for speaker, style, word in product(("boston1", "nyc2"), ("angry", "loud"), ("go", "no", "freeze")):
        folder.clip(f"speech/simulated/{speaker}/{style}/{word}1.sph")
    actual = folder.clip("speech/actual/roller/f1/freefall/freeze1.sph")
    for word in ("go", "no"):
        folder.clip(f"speech/actual/roller/f1/freefall/{word}2.sph")
    prepared, columns = folder.prepare("speaker"), ("speaker", "emotion", "sentence")
    assert labels(prepared, "speech/simulated/nyc2/loud/go1.sph", *columns) == ["nyc2", "loud", "go"]
    assert labels(prepared, actual, *columns) == ["f1", "freefall", "freeze"]


@pytest.mark.parametrize(
    ("pattern", "emotion"),
    [("{}/{}.wav", ""), ("audio/{}/part{}/x.wav", ""), ("{}/Anger/{}.wav", "angry")],
)
def test_a_folder_per_speaker(folder, pattern, emotion):
    for speaker, take in product(("007", "NA"), range(4)):
        folder.clip(pattern.format(speaker, take))
    prepared = folder.prepare("speaker")
    assert labels(prepared, pattern.format("007", 0), "speaker", "emotion") == ["007", emotion]
    assert members(prepared, "speaker") == {split: {"007", "NA"} for split in ("train", "dev", "test")}
    assert "text-dependent" in kinds(prepared, "note")


def test_split_and_emotion_folders_are_not_speakers(folder):
    for split, emotion, take in product(("train", "test"), ("happy", "sad"), range(2)):
        folder.clip(f"{split}/{emotion}/{take}.wav")
    assert kinds(folder.prepare("speaker"), "error") == {"no labels"}


def test_a_folder_that_is_no_corpus(folder):
    folder.clip("wav/a.wav")
    with pytest.raises(CorpusError, match="1 recordings in no known layout"):
        folder.prepare()
    folder.root /= "absent"
    with pytest.raises(CorpusError, match="dvc pull"):
        folder.prepare()
