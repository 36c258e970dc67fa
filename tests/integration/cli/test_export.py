"""Export followed by import is exact."""

import csv
import io
import os
import shutil
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callgrade import Classifier
from callgrade.annotations.feedback_reader import read_feedback_file
from callgrade.application.call_import import import_recordings
from callgrade.application.export import export_store
from callgrade.application.feedback_import import import_feedback
from callgrade.application.import_listing import list_import_items
from callgrade.audio.audio_file import AudioFile
from callgrade.domain.calls import NewCall
from callgrade.domain.feedback import Feedback
from callgrade.domain.queries import CallFilter, StatsFilter
from callgrade.errors import StoreError
from callgrade.settings import Settings
from callgrade.store import Store
from callgrade.store.call_search import find_calls
from callgrade.store.daily_counts import get_stats
from tests.helpers.api_client import create_local_client, post_call
from tests.helpers.captures import build_capture, packetize
from tests.helpers.processes import run_cli
from tests.helpers.signals import encode_wav, make_silence, make_speech

UPLOADS = [
    (encode_wav(make_speech(1.5), 8_000, "ULAW"), None, None),
    (encode_wav(make_silence(1), 8_000, "ULAW"), "WAV", None),
    (encode_wav(make_speech(1.5), 8_000, "ALAW", "RAW"), "alaw", None),
    (encode_wav(make_speech(1.5), 12_000, "PCM_16", "RAW"), "sln", 12_000),
    (build_capture(packetize(make_speech(1.5), "opus")), "opus", None),
]
DIFFICULT_CHARACTERS = st.sampled_from(" ,;|\"'=+-@[]{}\\é\u00a0\u2028\ufeff0Ea.\U0001f4de")
NAMES = st.one_of(
    st.text(DIFFICULT_CHARACTERS, min_size=1, max_size=6).filter(str.strip),
    st.sampled_from(["1.74E+09", "a.wav", "call_id", "Noisy", "None"]),
)
COMMENTS = st.text(DIFFICULT_CHARACTERS | st.sampled_from("\r\n\t\x0b\x1c\x85"), max_size=8)
CALLS = st.builds(
    NewCall,
    call_id=NAMES,
    legs=st.lists(NAMES, min_size=1, max_size=1),
    started_at=st.sampled_from([None, datetime(2027, 1, 5, tzinfo=UTC)]),
    keep_audio=st.booleans(),
    tags=st.dictionaries(NAMES, NAMES, max_size=2),
)
FEEDBACK_FIELDS = st.fixed_dictionaries(
    {
        "call_id": NAMES,
        "labels": st.lists(NAMES, max_size=3),
        "rater": st.none() | NAMES,
        "leg": st.none() | NAMES,
        "rating": st.none() | st.integers(1, 5),
        "comment": st.none() | COMMENTS,
        "source": st.sampled_from(["survey", "crowd", "expert"]),
        "saw_verdict": st.booleans(),
    }
).filter(lambda fields: fields["labels"] or fields["rating"] or fields["comment"])


@cache
def classify_upload(data, format, sample_rate):
    return Classifier("mlp").classify(data, sample_rate, format)  # not the model that imports


def read_snapshot(store):
    """Returns everything that the store holds about calls, with audio in place of its key."""
    calls = []
    for call in store.calls.iter_all():
        for recording in call.recordings:
            audio = None
            if recording.object:
                with store.calls.open_audio(recording) as file:
                    audio = file.read()
            fields = recording.model_dump(exclude={"object"})
            calls.append((call.call_id, call.started_at, call.tags, fields, audio))
    listing = find_calls(store.database, CallFilter()).calls
    stats = get_stats(store.database, StatsFilter())
    return calls, listing, stats, list(store.feedback.iter_all())


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(CALLS, st.sampled_from(range(len(UPLOADS))), st.booleans()),
        max_size=5,
        unique_by=lambda upload: upload[0].legs[0],
    ),
    st.lists(FEEDBACK_FIELDS, max_size=6),
)
def test_export_then_import_restores_any_store(uploads, feedback_fields):
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        original, restored = (Store(Settings(data_dir=directory / name)) for name in "ab")
        for call, upload_index, joins_first_call in uploads:
            if joins_first_call:
                call = call.model_copy(update={"call_id": uploads[0][0].call_id})
            data, format, sample_rate = UPLOADS[upload_index]
            verdict = classify_upload(data, format, sample_rate)
            original.calls.add(call, verdict, AudioFile(io.BytesIO(data), format, sample_rate))
        original.feedback.add(Feedback(**fields) for fields in feedback_fields)

        assert export_store(original, directory / "export", with_audio=True) == []
        items = list_import_items(directory / "export").items
        assert import_recordings(restored, items, "cpu").failures == []
        import_feedback(restored, read_feedback_file(directory / "export/feedback.csv", None, None))
        assert read_snapshot(restored) == read_snapshot(original)
        original.database.close()
        restored.database.close()


def test_export_is_safe_in_a_spreadsheet_and_imports_into_another_store(
    store, tmp_path, monkeypatch
):
    with create_local_client() as api:
        post_call(api, "=cmd()/a@b", "call.wav", legs="agent,customer", carrier='Ünï; "x"')
        post_call(api, "+1555", UPLOADS[2][0], format="alaw", legs="in")
        post_call(api, "+1555", legs="out", keep_audio="false")
        feedback = {"call_id": "=cmd()/a@b", "labels": ["owa", "Noisy"], "comment": "@a,\r\n'b' "}
        api.post("/feedback", json=feedback | {"rater": "-r", "leg": "agent", "saw_verdict": True})
        api.post("/feedback", json={"call_id": "+1555", "comment": " ", "source": "expert"})
    expected = read_snapshot(store)
    run_cli("export", tmp_path / "export")
    for path in (tmp_path / "export").glob("*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            assert not any(cell[:1] in tuple("=+-@") for row in csv.reader(file) for cell in row)
    assert "not empty" in run_cli("export", tmp_path / "export", check=False).stderr

    monkeypatch.setenv("CALLGRADE_DATA_DIR", str(tmp_path / "other"))
    monkeypatch.delenv("CALLGRADE_DATABASE_URL", raising=False)
    assert "ignored" not in run_cli("import", tmp_path / "export").stdout
    assert read_snapshot(Store()) == expected


def test_export_without_audio_imports_every_verdict_and_a_full_one_adds_the_audio(
    api, store, tmp_path
):
    expected = post_call(api, "c", "call.wav").json()
    run_cli("export", "--no-audio", tmp_path / "export")
    run_cli("export", tmp_path / "full")
    store.retention.delete_call("c")
    run_cli("import", tmp_path / "export")
    for channel in expected["channels"]:
        channel["has_audio"] = False
    assert api.get("/calls/c").json() == expected | {"feedback": []}
    run_cli("import", tmp_path / "full")
    assert api.get("/audio/c?leg=1").is_success


def test_export_includes_feedback_that_is_replaced_meanwhile(store):
    store.feedback.add(Feedback(call_id=f"c{index}", rater="a", rating=1) for index in range(600))
    iterator = store.feedback.iter_all()
    exported = [next(iterator)]
    store.feedback.add(Feedback(call_id=call_id, rater="a", rating=5) for call_id in ("c0", "c599"))
    ratings = {feedback.call_id: feedback.rating for feedback in [*exported, *iterator]}
    assert (len(ratings), ratings["c0"], ratings["c599"]) == (600, 5, 5)


def test_export_skips_a_call_that_is_deleted_meanwhile(api, store, tmp_path, monkeypatch):
    for call_id in "abc":
        post_call(api, call_id)
    open_audio = store.calls.open_audio

    def delete_and_open_audio(recording):
        api.delete("/calls/b")
        return open_audio(recording)

    monkeypatch.setattr(store.calls, "open_audio", delete_and_open_audio)
    assert export_store(store, tmp_path / "export", with_audio=True) == []
    assert [item.call.call_id for item in list_import_items(tmp_path / "export").items] == [
        "a",
        "c",
    ]


def test_export_with_a_missing_object_reports_it_and_writes_the_rest(sqlite_store, tmp_path):
    with create_local_client() as api:
        post_call(api, "lost")
        shutil.rmtree(Path(os.environ["CALLGRADE_DATA_DIR"], "objects/audio"))
        post_call(api, "intact", "noisy.wav")
    result = run_cli("export", tmp_path / "export", check=False)
    assert (result.returncode, "'lost'" in result.stderr) == (1, True)
    items = list_import_items(tmp_path / "export").items
    assert [(item.verdict.label, bool(item.path)) for item in items] == [
        ("no_impairment", False),
        ("background_noise", True),
    ]


def test_failed_export_leaves_no_partial_tables(postgres_store, tmp_path, monkeypatch):
    with create_local_client() as api:
        post_call(api, "c")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StoreError):
        export_store(Store(), tmp_path / "export", with_audio=True)
    assert list((tmp_path / "export").iterdir()) == []
