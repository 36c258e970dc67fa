import os
import shutil
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.helpers.api_client import create_local_client, list_stored_audio, post_call
from tests.helpers.captures import CALLEE, CALLER, build_capture, packetize, shift_packets
from tests.helpers.paths import EXAMPLES
from tests.helpers.processes import run_cli
from tests.helpers.signals import encode_wav, make_speech

FINISHED_WAV = encode_wav(make_speech(8), 8_000)


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "recordings").mkdir()
    return tmp_path / "recordings"


def truncate_wav(data, size_bytes):
    """Returns a WAV as it is before its recorder closes it: short, and with no stated length."""
    partial = bytearray(data[:size_bytes])
    struct.pack_into("<I", partial, 4, 36)
    struct.pack_into("<I", partial, 40, 0)
    return partial


def test_directory_and_survey_are_imported_once(store, directory, tmp_path):
    for name, example in {"17-in": "clean", "17-out": "noisy", "18": "quiet"}.items():
        shutil.copy(EXAMPLES / f"{example}.wav", directory / f"{name}.wav")
    (directory / "broken.wav").write_bytes(b"not audio")
    survey = tmp_path / "survey.csv"
    survey.write_text("Survey\nCall ID;Issues;Rating;Rater\n17;AudioNoise;2;a\n;;;\n18;;5;b\n")
    first = run_cli("import", directory, survey, check=False)
    assert (first.returncode, "broken.wav" in first.stderr) == (1, True)
    assert "3 new recordings (0 were known) and 2 answers" in first.stdout
    second = run_cli("import", directory, survey, check=False)
    assert "0 new recordings (3 were known) and 0 answers" in second.stdout
    assert "already stored: 2" in second.stdout
    labels = {channel.leg: channel.label for channel in store.calls.get("17").channels}
    assert labels == {"in": "no_impairment", "out": "background_noise"}
    classes = {feedback.call_id: feedback.classes for feedback in store.feedback.iter_all()}
    assert classes == {"17": ("background_noise",), "18": ("no_impairment",)}


def test_unreadable_files_do_not_stop_the_directory(sqlite_store, directory):
    for name in (b"caf\xe9.wav", b"good.wav", b"control\x01.wav"):
        shutil.copy(EXAMPLES / "clean.wav", directory / os.fsdecode(name))
    (directory / "dangling.wav").symlink_to("missing.wav")
    (directory / "loop.wav").symlink_to("loop.wav")
    os.mkfifo(directory / "pipe.wav")
    result = run_cli("import", directory, check=False)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 4
    assert all(name in result.stderr for name in ("dangling", "loop", "pipe", "control"))
    assert [call.call_id for call in sqlite_store.calls.iter_all()] == [r"caf\xe9", "good"]


def test_growing_wav_is_deferred_until_it_is_finished(sqlite_store, directory):
    path = directory / "c.wav"
    path.write_bytes(truncate_wav(FINISHED_WAV, 50_000))
    with ThreadPoolExecutor(1) as executor, path.open("ab", buffering=0) as recorder:
        running_import = executor.submit(run_cli, "import", directory)
        while not running_import.done():
            recorder.write(bytes(320))
            time.sleep(0.2)
    assert "still being written" in running_import.result().stderr
    assert list(sqlite_store.calls.iter_all()) == []
    path.write_bytes(FINISHED_WAV)
    run_cli("import", directory)
    assert sqlite_store.calls.get("c").duration_s == 8


@pytest.mark.parametrize(
    ("name", "partial", "finished"),
    [
        ("c.wav", truncate_wav(FINISHED_WAV, 50_044), FINISHED_WAV),
        ("c.sln", FINISHED_WAV[44:50_044], FINISHED_WAV[44:]),
    ],
    ids=["wav", "headerless"],
)
def test_finished_file_replaces_its_stored_beginning(store, directory, name, partial, finished):
    (directory / name).write_bytes(partial)
    os.utime(directory / name, (time.time() - 60,) * 2)  # its recorder has stalled
    run_cli("import", directory)
    assert store.calls.get("c").duration_s == 3.125
    (directory / name).write_bytes(finished)
    assert "1 recordings replaced an incomplete stored copy" in run_cli("import", directory).stdout
    assert store.calls.get("c").duration_s == 8
    assert len(list_stored_audio()) == 1
    with create_local_client() as api:
        assert list(api.get("/stats").json()["days"].values()) == [{"no_impairment": 1}]

    (directory / name).write_bytes(encode_wav(make_speech(9, "john"), 8_000))
    assert "already has other audio" in run_cli("import", directory, check=False).stderr
    assert store.calls.get("c").duration_s == 8


def test_calls_table_gives_tags_dates_and_sample_rate(sqlite_store, directory):
    (directory / "a.sln").write_bytes(encode_wav(make_speech(3), 16_000, "PCM_16", "RAW"))
    (directory / "calls.csv").write_text(
        "call_id,path,sample_rate,Started At,Carrier,region,tags,Queue\n"
        "a,a.sln,16000.0,20270105T110000+0100,Acme,eu,site=Leeds,sales\n"
    )
    assert "ignored columns: Queue" in run_cli("import", directory).stdout
    call = sqlite_store.calls.get("a")
    assert (call.duration_s, call.started_at) == (3, datetime(2027, 1, 5, 10, tzinfo=UTC))
    assert call.tags == {"carrier": "Acme", "region": "eu", "site": "Leeds"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,b.wav,fast,", "row 3: sample_rate"),
        ("b,b.wav,,20270105100000", "row 3: started_at: 20270105100000 looks like a compact date"),
        ("b,,,", "row 3: the path is empty"),
        ("1.74E+09,b.wav,,", "row 3: the call id 1.74E+09 was rounded"),
    ],
)
def test_invalid_row_of_calls_table_stores_nothing(sqlite_store, directory, row, cause):
    shutil.copy(EXAMPLES / "clean.wav", directory / "a.wav")
    (directory / "calls.csv").write_text(f"call_id,path,sample_rate,started_at\na,a.wav,,\n{row}\n")
    assert cause in run_cli("import", directory, check=False).stderr
    assert list(sqlite_store.calls.iter_all()) == []


def test_crowd_export_names_recordings_and_an_invalid_row_stores_nothing(sqlite_store, tmp_path):
    path = tmp_path / "batch.csv"
    header = "WorkerId,AssignmentStatus,Input.audio_url,Answer.impairment\n"
    path.write_text(header + "w1,Approved,https://x.example/noisy.wav,wobbly\n")
    assert "row 2" in run_cli("import", EXAMPLES, path, check=False).stderr
    assert list(sqlite_store.calls.iter_all()) == []
    path.write_text(header + "w1,Approved,https://x.example/noisy.wav,Background Noise\n")
    run_cli("import", EXAMPLES, path)
    [feedback] = sqlite_store.feedback.list_for_call("noisy")
    assert (feedback.source, feedback.rater) == ("crowd", "w1")
    assert feedback.classes == ("background_noise",)


def test_report_accounts_for_every_row_and_column(api, tmp_path):
    post_call(api, "a", legs="agent")
    (tmp_path / "s.csv").write_text(
        "Call SID,quality_issues,call_score,leg,Connectivity Issue\n"
        "a,static_noise|Wobbly,2,,no\na,,3,out,\nunknown,,5,,\nunanswered,,,,\n"
    )
    assert run_cli("import", "s.csv", cwd=tmp_path).stdout.splitlines() == [
        "Stored 0 new recordings (0 were known) and 3 answers.",
        "s.csv: ignored columns: Connectivity Issue",
        "s.csv: rows without labels, a rating or a comment: 1",
        "s.csv: answers that match no call yet: 1 (the first is 'unknown' in s.csv, row 4)",
        "s.csv: answers that match no leg of their call: 1 (the first is 'out' in s.csv, row 3)",
        "s.csv: labels stored but not understood: Wobbly (1)",
    ]
    assert [item["rating"] for item in api.get("/calls/a").json()["feedback"]] == [3, 2]


def test_old_file_never_overwrites_a_newer_answer(api, store, tmp_path):
    def import_rating(name, rating, age_s=0):
        path = tmp_path / name
        path.write_text(f"call_id,rater,rating\nc,ann,{rating}\n")
        os.utime(path, (time.time() - age_s,) * 2)
        output = run_cli("import", path).stdout
        [feedback] = store.feedback.list_for_call("c")
        return feedback.rating, "the rater has a newer one: 1" in output

    assert import_rating("monday.csv", 1, age_s=3000) == (1, False)
    assert import_rating("tuesday.csv", 2, age_s=2000) == (2, False)
    assert import_rating("sunday.csv", 3, age_s=4000) == (2, True)
    api.post("/feedback", json={"call_id": "c", "rater": "ann", "rating": 5})
    assert import_rating("tuesday.csv", 2, age_s=2000) == (5, True)
    assert import_rating("copy of monday.csv", 1) == (5, True)
    assert import_rating("today.csv", 4) == (4, False)


@pytest.mark.parametrize(("name", "format"), [("c.gsm", "RAW"), ("c.wav", "WAV")])
def test_short_recording_is_not_replaced_by_other_audio(sqlite_store, directory, name, format):
    (directory / name).write_bytes(encode_wav(make_speech(2), 8_000, "GSM610", format))
    run_cli("import", directory)
    (directory / name).write_bytes(encode_wav(make_speech(2.2, "john"), 8_000, "GSM610", format))
    assert "already has other audio" in run_cli("import", directory, check=False).stderr


def test_finished_capture_with_a_new_stream_replaces_its_beginning(sqlite_store, directory):
    first = packetize(make_speech(2))
    second = shift_packets(packetize(make_speech(2), ends=(CALLEE, CALLER), ssrc=8), time=3)
    for packets in (first, first + second):
        (directory / "c.pcap").write_bytes(build_capture(packets))
        run_cli("import", directory)
    assert [channel.leg for channel in sqlite_store.calls.get("c").channels] == ["0", "1"]
    assert len(list_stored_audio()) == 1


def test_directorys_feedback_table_is_read_beside_another_file(sqlite_store, directory, tmp_path):
    (directory / "feedback.csv").write_text("call_id,rating\na,1\n")
    (tmp_path / "survey.csv").write_text("call_id,rating\nb,2\n")
    assert "2 answers" in run_cli("import", directory, tmp_path / "survey.csv").stdout
