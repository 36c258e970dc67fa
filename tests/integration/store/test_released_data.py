"""What release 0.1.0 stored opens whole."""

import hashlib
import os
import shutil
import subprocess
from urllib.parse import quote

import pytest

from callgrade.store import Store
from tests.helpers.api_client import create_local_client, post_call
from tests.helpers.processes import require_executable, run_cli, wait_until
from tests.helpers.reference import RELEASE_DIRECTORY, assert_contains, read_json


@pytest.fixture(params=["sqlite", "postgresql"])
def expected(request, tmp_path, monkeypatch):
    """Points the settings at a copy of a released store, and returns the release's responses."""
    directory = shutil.copytree(RELEASE_DIRECTORY / request.param, tmp_path / "data")
    monkeypatch.setenv("CALLGRADE_DATA_DIR", str(directory))
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").create_database()
        command = [
            require_executable("psql"),
            "--quiet",
            "--set=ON_ERROR_STOP=1",
            "--output",
            os.devnull,
        ]
        subprocess.run([*command, "--file", directory / "callgrade.sql", url], check=True)
        monkeypatch.setenv("CALLGRADE_DATABASE_URL", url)
    return read_json(directory / "responses.json")


def read_audio_checksums(call_id):
    store, checksums = Store(), []
    for recording in store.calls.list_recordings(call_id):
        if recording.object:
            with store.calls.open_audio(recording) as file:
                checksums.append(hashlib.sha256(file.read()).hexdigest())
    return checksums


def test_a_released_store_opens_whole_and_accepts_new_calls(expected):
    with create_local_client() as api:
        assert_contains(api.get("/calls").json(), expected["listing"])
        assert_contains(api.get("/stats?by=carrier").json(), expected["stats"])
        for call_id, call in expected["calls"].items():
            assert_contains(api.get(f"/calls/{quote(call_id, safe='')}").json(), call)
            assert read_audio_checksums(call_id) == expected["audio_sha256"][call_id]
        assert api.get("/audio/=headerless").is_success
        # The release left a rater's name in a report after their feedback was deleted.
        assert expected["runs"][0]["raters"].pop()["rater"] == "deleted-rater"
        wait_until(lambda: "deleted-rater" not in api.get("/models").text)
        assert_contains(api.get("/models").json()["runs"], expected["runs"])

        # A retry of anonymous feedback must find the deduplication key that the release stored.
        api.post("/feedback", json={"call_id": "7f3a/1@pbx.example", "rating": 5})
        assert len(api.get("/calls/7f3a/1@pbx.example").json()["feedback"]) == 2
        assert post_call(api, "not-received").json()["model"] == expected["promoted"]
        assert api.get("/calls/not-received").json()["feedback"][0]["labels"] == ["owa"]


def test_import_of_a_released_export_restores_every_call_and_answer(sqlite_store):
    expected = read_json(RELEASE_DIRECTORY / "sqlite/responses.json")
    run_cli("import", RELEASE_DIRECTORY / "export")
    with create_local_client() as api:
        for call_id, call in expected["calls"].items():
            imported = api.get(f"/calls/{quote(call_id, safe='')}").json()
            for name in ("started_at", "tags", "feedback", "duration_s"):
                assert_contains(imported[name], call[name])
            for channel, original in zip(imported["channels"], call["channels"], strict=True):
                # A leg with audio is classified again. The export has no timeline for the others.
                names = (
                    {"leg", "has_audio"} if original["has_audio"] else {*original} - {"segments"}
                )
                assert_contains(channel, {name: original[name] for name in names})
            assert read_audio_checksums(call_id) == expected["audio_sha256"][call_id]
        # That export has no checksum for a leg without audio, so no upload can be its retry.
        assert post_call(api, "verdict-only").status_code == 409
    assert len(sqlite_store.feedback.list_for_call("not-received")) == 1


def test_import_of_a_released_export_into_its_own_store_changes_nothing(expected):
    output = run_cli("import", RELEASE_DIRECTORY / "export").stdout
    assert "0 new recordings (7 were known) and 0 answers" in output


@pytest.mark.parametrize(("name", "misplaced"), [("a?b", "a"), ("a%20b", "a b/callgrade.db")])
def test_database_that_the_release_misplaced_is_moved_in(name, misplaced, tmp_path, monkeypatch):
    directory = shutil.copytree(RELEASE_DIRECTORY / "sqlite", tmp_path / name)
    (tmp_path / misplaced).parent.mkdir(exist_ok=True)
    (directory / "callgrade.db").rename(tmp_path / misplaced)
    (tmp_path / misplaced).with_suffix(".migration-lock").touch()
    monkeypatch.setenv("CALLGRADE_DATA_DIR", str(directory))
    assert Store().calls.get("capture").label == "speech_distortion"
    assert (directory / "callgrade.db").exists()
    assert not (tmp_path / misplaced).exists()


def test_released_verdicts_get_the_findings_that_their_fields_imply(expected):
    expected_types = {
        "capture": ["speech_distortion"],
        "one-way": ["one_way_audio"],
        "verdict-only": [],
        "=headerless": [],
        "1736332450.10": ["low_volume", "background_noise"],
        "7f3a/1@pbx.example": ["speech_distortion"],
    }
    with create_local_client() as api:
        calls = api.get("/calls").json()["calls"]
        assert {call["call_id"]: call["findings"] for call in calls} == expected_types
        [finding] = api.get("/calls/one-way").json()["findings"]
        assert (finding["type"], finding["channel"]) == ("one_way_audio", 1)
        stats = api.get("/stats?by=carrier").json()
        assert [counts["any"] for counts in stats["finding_days"].values()] == [1, 1, 2]
        assert stats["finding_groups"]["Acme"] == {"2027-01-04": {"any": 1, "speech_distortion": 1}}

        # The migration's counts are those that a deletion subtracts.
        for call_id in expected_types:
            api.delete(f"/calls/{quote(call_id, safe='')}")
        assert api.get("/stats").json()["finding_days"] == {}
