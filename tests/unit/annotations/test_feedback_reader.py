import json

import pytest

from callgrade import TableError
from callgrade.annotations.feedback_reader import read_feedback_file


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text):
        (tmp_path / "survey.csv").write_text(text, newline="")
        return read_feedback_file(tmp_path / "survey.csv", None, None)

    return write_and_read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Call ID,Rating,Comments\nx,4,good", [("x", [], 4, "good")]),
        ("call_id;comment\nx;too quiet", [("x", [], None, "too quiet")]),
        ("call_id,issues,Stars\nx,Noisy,1\ny,,5", [("x", ["Noisy"], 1, None), ("y", [], 5, None)]),
        ("call_sid,quality_issues,call_score\nx,owa,2.0", [("x", ["owa"], 2, None)]),
        ("call_id,labels,issues\nx,Noisy,quiet|Noisy", [("x", ["Noisy", "quiet"], None, None)]),
        ("call_id,label\nx,Wobbly\ny,", [("x", ["Wobbly"], None, None)]),
        (
            "call_id,issue,rater,rating\nx,Noisy,a,2\ny,,a,5\nx,quiet,a,",
            [("x", ["Noisy", "quiet"], 2, None), ("y", [], 5, None)],
        ),
        (
            "call_id,rater,rating,received_at\nx,a,1,2027-01-02T00:00Z\nx,a,5,2027-01-01T00:00Z",
            [("x", [], 1, None)],
        ),
        ('call_id, rating, comment\nx, 2, "a, b" ', [("x", [], 2, "a, b")]),
        ('call_id,comment\r\nx,"a\r\n""b"""\r\n', [("x", [], None, 'a\r\n"b"')]),
        ('call_id,comment\nx,a 12" speaker', [("x", [], None, 'a 12" speaker')]),
        (
            "call_id,rating\n1736332450.10,3\n12e345,3",
            [("1736332450.10", [], 3, None), ("12e345", [], 3, None)],
        ),
    ],
)
def test_read_feedback_file_keeps_every_answer(read_text, text, expected):
    file = read_text(text)
    feedback = [row.feedback for row in file.rows]
    assert [(item.call_id, item.labels, item.rating, item.comment) for item in feedback] == expected
    assert file.ignored_headings == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("call_id,rating\nx,2\n1.73633E+09,2", "row 3: the call id 1.73633E.09 was rounded"),
        ("call_id;rating\n1,74E+09;2", "row 2: the call id 1,74E.09 was rounded"),
        ('call_id,comment\nx,ok\ny,"robotic\nz,ok\n', "row 3: a quote is not closed"),
        ('call_id,comment\nx,"robotic\ny,"ok"\nz,ok', "row 2: a quote is not closed"),
        ('call_id,comment\nx,"robotic', "row 2: a quote is not closed"),
        ("call_id,comment,saw_verdict,received_at\n1.74E+09,a,FALSE,", "row 2: .*was rounded"),
        ("call_id,rater,rating\nx,a,1\nx,a,2", "row 3: .*row 2, with a different rating"),
        ("call_id,rater,label\nx,a,clean\nx,a,Noisy", "row 3: .*different labels"),
        ("call_id,rater,label,leg\nx,a,quiet,in\nx,a,Noisy,out", "row 3: .*different leg"),
        ("call_id,rating\nx,6", "row 2: rating"),
        ("call_id,rating\n,1", "row 2: no recording is named"),
    ],
)
def test_read_feedback_file_names_the_row_that_is_broken_or_ambiguous(read_text, text, message):
    with pytest.raises(TableError, match=message):
        read_text(text)


def test_read_feedback_file_counts_what_it_leaves_out(read_text):
    file = read_text(
        "WorkerId,AssignmentStatus,Input.url,Answer.fault,Answer.mos,\n"
        "w,Approved,a.wav,clean,5,note\nw,Approved,a.wav,Noisy,2,\nv,Rejected,a.wav,clean,5,\n"
    )
    assert [row.feedback.labels for row in file.rows] == [["Noisy"]]
    assert file.ignored_headings == ["Answer.mos", "column 6"]
    assert file.skipped_counts == {
        "rejected or cancelled": 1,
        "replaced by the same rater's later row": 1,
    }


def test_read_feedback_file_takes_no_id_or_source_from_a_surveys_other_columns(read_text):
    file = read_text(
        "call_sid,audio,task,issues,rating,stars,rater\nCA1,4,billing,Wobbly,2,1,a\nCA1,,billing,Noisy,,,a\n"
    )
    [row] = file.rows
    assert (row.feedback.call_id, row.feedback.source, row.feedback.rating) == ("CA1", "survey", 2)
    assert row.feedback.labels == ["Wobbly", "Noisy"]
    assert file.ignored_headings == ["audio", "task", "stars"]


def test_read_feedback_file_names_label_studios_other_questions(tmp_path):
    results = [
        {"from_name": "fault", "value": {"choices": ["Noisy"]}},
        {"from_name": "quality", "value": {"rating": 2}},
    ]
    tasks = [{"data": {"audio": "a.wav"}, "annotations": [{"result": results}]}]
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    file = read_feedback_file(tmp_path / "tasks.json", None, None)
    assert (file.rows[0].feedback.labels, file.ignored_headings) == (["Noisy"], ["quality"])
