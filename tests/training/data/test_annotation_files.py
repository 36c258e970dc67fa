import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callgrade import TableError
from callgrade.annotations.readers import read_annotations
from callgrade.domain.survey_tokens import map_tokens_to_labels
from callgrade_training.data.labelled_clips import assign_splits, read_clips

EXPECTED = [
    ("a.wav", ("background_noise",), "1"),
    ("a.wav", ("low_volume", "speech_distortion"), "2"),
    ("b é.wav", ("no_impairment",), "1"),
]


def make_annotation(rater, *choices, **more):
    results = [{"value": {"choices": ["Good"]}}, {"value": {"choices": choices}}]
    return {"completed_by": rater, "result": [*results, {"value": {"rating": 3}}], **more}


EXPORTS = {
    "plain.csv": """path,label,rater
clips/a.wav,background_noise,1
clips/a.wav,low_volume|speech_distortion,2
clips/b é.wav,no_impairment,1
""",
    "spreadsheet.csv": """\ufeffListening test; March;;\r
;;;\r
 Rater ;LABEL;Path;\r
1;Background Noise;clips\\A.WAV;\r
;;;\r
2;"Low-Volume; choppy_robotic";clips/a.wav;\r
3;one-way-audio;clips/a.wav;\r
\r
1; NO IMPAIRMENT ;clips/b é.wav;\r
""",
    "crowd_kit.csv": """task,worker,label
a.wav,1,AudioNoise
a.wav,2,"LowVolume, DistortedSpeech"
b é.wav,1,no_quality_issue
""",
    "mturk.csv": """HITId,WorkerId,AssignmentStatus,Input.id,Input.url,Answer.mos,Answer.heard.label
H,1,Approved,7,https://bucket.example/v1/a.wav?signature=x.y,2,Noisy
H,9,Rejected,7,https://bucket.example/v1/a.wav,5,asdf
H,2,Submitted,7,https://bucket.example/v1/a.wav,2,low volume|distortion
I,1,Approved,8,https://bucket.example/v1/b%20%C3%A9.wav,5,clean
""",
    "mturk_checkboxes.csv": """WorkerId,Input.clip,Answer.noise.on,Answer.low_volume.on,\
Answer.choppy.on,Answer.clean.on,Answer.comments
1,a.wav,true,false,false,false,noisy
2,a.wav,false,TRUE,true,false,
1,b é.wav,false,false,false,true,
""",
    "toloka.tsv": """\
INPUT:audio\tOUTPUT:result\tGOLDEN:result\tASSIGNMENT:worker_id\tASSIGNMENT:status
https://disk.example/a.wav\tnoise\t\t1\tAPPROVED
https://disk.example/a.wav\tclean\t\t9\tREJECTED
\t\t\t\t
https://disk.example/a.wav\t"[""low_volume"",""choppy""]"\t\t2\tSUBMITTED
https://disk.example/b é.wav\tclean\t\t1\tAPPROVED
""",
    "label_studio.json": json.dumps(
        [
            {
                "data": {"audio": "/data/upload/1/0a1b2c3d-a.wav", "note": "x"},
                "annotations": [
                    make_annotation(1, "Background noise"),
                    make_annotation(9, "Clean", was_cancelled=True),
                    make_annotation({"id": 2}, "Low volume", "Speech distortion"),
                ],
            },
            {
                "data": {"audio": "/data/local-files/?d=set/clips/b%20%C3%A9.wav"},
                "annotations": [make_annotation(1, "No impairment")],
            },
        ]
    ),
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "clips").mkdir()
    for name in ("a.wav", "b é.wav"):
        (tmp_path / "clips" / name).touch()

    def read(text, name="votes.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_clips(tmp_path / name)

    return read


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_votes(read, name):
    clips = read(EXPORTS[name], name)
    assert [(c.path.name, v.labels, v.rater) for c in clips for v in c.annotations] == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\npath,label\na.wav,clean\na.wav,wobbly", "row 5: unknown label 'wobbly'"),
        ("WorkerId,Input.a,Answer.b\n1,a.wav,wobbly", "row 2: unknown label 'wobbly'"),
        ("path,label\nclips/c.wav,clean", "row 2: no recording 'clips/c.wav'"),
        ("path,label\nother/a.wav,clean", "row 2: no recording 'other/a.wav'"),
        ("path,label\n,clean", "row 2: no recording is named"),
        ("path,label\na.wav,", "row 2: the label is empty"),
        ("path,label\na.wav,noise,choppy", "row 2: more cells than headings"),
        ('path,label\na.wav,"noise\na.wav,clean', "row 2: a quote is not closed"),
        ("path,label,trusted\na.wav,clean,maybe", "row 2: trusted must be true or false"),
        ("path,label,Label\na.wav,clean,noise", "two columns are named 'label'"),
        ("name,class\na.wav,clean", "no header row with path and label"),
        ("path,label\n", "holds no labels"),
        ("path,label\né.wav,clean".encode("cp1252"), "save it as CSV UTF-8"),
    ],
)
def test_a_bad_table_names_the_row_and_the_cause(read, text, message):
    with pytest.raises(TableError, match=message):
        read(text)


@pytest.mark.parametrize("text", ["[{", "[1]", '[{"data": {}}]', "[" * 100_000])
def test_json_that_is_not_label_studios_is_refused(read, text):
    with pytest.raises(TableError, match=r"votes\.json"):
        read(text, "votes.json")


def test_a_url_that_fits_two_files_is_not_guessed(read, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/a.wav").touch()
    assert read("path,label\nhttp://x.example/more/a.wav,clean")[0].path.parent.name == "more"
    with pytest.raises(TableError, match="could be"):
        read("path,label\nhttp://x.example/a.wav,clean")


def test_a_trusted_label_outranks_the_crowd(read):
    [clip] = read("path,label,trusted\na.wav,clean,\na.wav,clean,no\na.wav,reverb,yes")
    assert clip.majority_labels == ("reverberation",)


def test_a_group_stays_in_one_split(read, tmp_path):
    for i in range(60):
        (tmp_path / f"{i}.wav").touch()
    clips = read("path,label,group\n" + "".join(f"{i}.wav,clean,g{i % 20}\n" for i in range(60)))
    splits = assign_splits(clips)
    assert splits[:20] == splits[20:40] == splits[40:]
    assert splits.count("validation") == 6


@pytest.mark.parametrize(
    ("tokens", "classes"),
    [
        ("AudioNoise Noisy BackgroundNoise static_noise noisy-call", ("background_noise",)),
        ("LowVolume low_volume", ("low_volume",)),
        (
            "DistortedSpeech AudioInterruption DistortedSound Interruptions choppy_robotic "
            "choppy-audio",
            ("speech_distortion",),
        ),
        (
            "NoLocalAudio NoRemoteAudio AudioStoppedUnexpectedly OtherIssues NoSound OtherNoSound "
            "Stopped dtmf latency owa audio-latency dropped-call one-way-audio echo",
            (),
        ),
    ],
)
def test_survey_tokens(tokens, classes):
    assert map_tokens_to_labels(tokens.split()) == classes


NAMES = st.text(st.sampled_from("ab é,;\t\"'|=\n"), min_size=1).map(lambda name: f"x{name}.wav")


@given(st.lists(NAMES, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, names, separator):
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "written.csv"
    csv.writer(text, delimiter=separator).writerows(
        [["path", "label"], *([n, "noise"] for n in names)]
    )
    path.write_bytes(text.getvalue().encode())
    assert [vote.clip for vote in read_annotations(path)] == names
