import csv
import io
import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest
from rich.text import Text

from callgrade import Channel, Verdict
from callgrade.cli.classify import MIN_FILES_FOR_PROCESSES
from callgrade.cli.output import print_csv
from callgrade.cli.table import print_table
from callgrade.domain.findings import FINDING_CATALOG, Finding
from callgrade.domain.labels import ADVICE
from tests.helpers.captures import CALLEE, build_capture, drop_packet_bursts, make_invite, packetize
from tests.helpers.echo_calls import make_echo_call
from tests.helpers.paths import EXAMPLE_LABELS, EXAMPLES
from tests.helpers.processes import run_cli
from tests.helpers.signals import encode_wav, make_silence, make_speech

FINE_TEXT = "The audio is fine"
RELEASED_CSV_HEADER = (
    "path,channel,status,label,confidence,speech_s,speech_level_dbfs,snr_db,background_noise,"
    "reverberation,speech_distortion,low_volume,duration_s,model,ssrc,source,destination,call,"
    "call_id,codec,start_s,packets,lost,longest_burst,duplicates,late,jitter_ms,max_jitter_ms,"
    "distortion_origin"
)


def make_channel(index, status="ok"):
    if status != "ok":
        return Channel(channel=index, status=status)
    return Channel(
        channel=index,
        status=status,
        label="no_impairment",
        probabilities={"no_impairment": 1},
        speech_level_dbfs=-24,
        snr_db=40,
    )


def test_classify_json_is_library_verdict_with_path(classifier):
    lines = [
        json.loads(line) for line in run_cli("classify", EXAMPLES, "--json").stdout.splitlines()
    ]
    assert len(lines) == len(EXAMPLE_LABELS)
    for line in lines:
        assert classifier.classify(line.pop("path")).model_dump(mode="json") == line


def test_classify_table_with_one_impaired_leg_leads_with_its_finding():
    table = run_cli("classify", "call.wav", cwd=EXAMPLES).stdout
    assert re.match(r"call.wav +1 +speech_distortion +0:\d\d–0:\d\d", table.splitlines()[1])
    assert re.search(r"call.wav +0 +None +speech", table)
    assert ADVICE["speech_distortion"] in table
    assert FINE_TEXT not in table


def test_classify_table_in_pipe_has_one_line_per_finding_and_calls_only_clean_file_fine(tmp_path):
    (tmp_path / "echo.wav").write_bytes(encode_wav(make_echo_call(delay_s=0.25)))
    (tmp_path / "silence.wav").write_bytes(encode_wav(make_silence(3)))
    shutil.copy(EXAMPLES / "clean.wav", tmp_path)
    table = run_cli("classify", ".", cwd=tmp_path).stdout
    assert re.search(r"^echo.wav +1 +echo +0:.*delay 250 ms.*source leg 0", table, re.MULTILINE)
    assert re.search(r"^silence.wav +0 +\(no_speech\)$", table, re.MULTILINE)
    assert [line.split()[0] for line in table.splitlines() if FINE_TEXT in line] == ["clean.wav"]
    assert table.count(FINDING_CATALOG["echo"].advice) == 1


@pytest.mark.parametrize(
    ("statuses", "notes", "expected"),
    [
        (["ok"], [], True),
        (["ok", "no_speech"], [], True),
        (["ok"], ["the capture is cut short"], False),
        (["ok", "encrypted"], [], False),
        (["no_speech"], [], False),
        (["encrypted"], [], False),
        (["unknown_codec"], [], False),
        (["truncated"], [], False),
        ([], [], False),
    ],
)
def test_print_table_without_findings_says_fine_only_of_classified_audio(
    statuses, notes, expected, capsys
):
    channels = [make_channel(index, status) for index, status in enumerate(statuses)]
    print_table([("a.wav", Verdict.from_channels(channels, 9, "model", notes, findings=[]))])
    assert (FINE_TEXT in capsys.readouterr().out) == expected


def test_print_table_in_80_columns_keeps_unknown_finding_and_measurements_whole(
    capsys, monkeypatch
):
    expected_texts = {
        "round_trip_ms": (412, "round trip 412 ms"),
        "longest_s": (1.77, "longest 1.77 s"),
        "rate_per_s": (2.4, "rate 2.4/s"),
        "snr_db": (9.5, "SNR 9.5 dB"),
        "peak_dbfs": (-13, "peak -13 dBFS"),
        "bandwidth_hz": (900, "bandwidth 900 Hz"),
        "loss_fraction": (0.229, "loss 22.9%"),
        "gap_count": (1_234_567, "gap count 1234567"),
        "score": (3, "score 3"),
    }
    finding = Finding(
        type="talk_over",
        channel=None,
        confidence=0.69,
        intervals=[{"start_s": start_s, "end_s": start_s + 1.5} for start_s in range(600, 650, 10)],
        measurements={name: value for name, (value, _) in expected_texts.items()},
    )
    hum = Finding(type="hum", channel=0, confidence=0.7)
    verdict = Verdict.from_channels([make_channel(0)], 700, "model", findings=[finding, hum])
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table([("recordings/" * 6 + "a.wav", verdict)])
    table = Text.from_ansi(capsys.readouterr().out).plain
    assert max(map(len, table.splitlines())) <= 80
    assert re.search(r"0 +Mains hum +\n", table)
    assert re.search(r"all +Talk over\? +10:00–10:02", table)
    for text in ["2 more", "ambiguous", *(text for _, text in expected_texts.values())]:
        assert text in table


def test_classify_csv_appends_findings_to_released_columns(tmp_path):
    (tmp_path / "echo.wav").write_bytes(encode_wav(make_echo_call(delay_s=0.25)))
    reader = csv.DictReader(io.StringIO(run_cli("classify", tmp_path, "--csv").stdout))
    assert ",".join(reader.fieldnames).startswith(f"{RELEASED_CSV_HEADER},findings,")
    source_row, echo_row = reader
    assert (source_row["findings"], echo_row["findings"]) == ("", "echo")
    assert "delay_ms=250 " in echo_row["finding_measurements"]
    assert float(echo_row["finding_confidences"]) >= 0.7
    assert re.fullmatch(r"([\d.]+-[\d.]+ ?)+", echo_row["finding_intervals"])


def test_print_csv_with_findings_without_channel_assigns_them_by_call_id(classifier, capsys):
    capture = build_capture([make_invite("one-way", CALLEE), *packetize(make_speech(3))])
    channels = classifier.classify(capture).channels
    findings = [
        Finding(type="one_way_audio", channel=None, call_id="one-way", confidence=0.9),
        Finding(type="no_media", channel=None, call_id="=1+1", confidence=0.9),
    ]
    print_csv(
        [
            ("both.pcap", Verdict.from_channels(channels, 3, "model", findings=findings)),
            ("sip.pcap", Verdict.from_channels([], 0, "model", findings=findings[1:])),
        ]
    )
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert [(row["path"], row["channel"], row["call_id"], row["findings"]) for row in rows] == [
        ("both.pcap", "0", "one-way", "one_way_audio"),
        ("both.pcap", "", "'=1+1", "no_media"),
        ("sip.pcap", "", "'=1+1", "no_media"),
    ]


def test_classify_table_with_lossy_capture_shows_network_finding_and_statistics(tmp_path):
    packets = drop_packet_bursts(packetize(make_speech(12)), 0.2, seed=1)
    (tmp_path / "a.pcap").write_bytes(build_capture([make_invite("id-1", CALLEE), *packets]))
    table = run_cli("classify", tmp_path).stdout
    assert re.search(r"0 +packet_loss .* loss 20(\.\d)?%.*E-model MOS \d", table)
    assert re.search(r"Call-ID id-1, \d+ packets.*longest gap 0\.\d+ s", table)


@pytest.mark.parametrize(
    ("arguments", "expected_status"),
    [
        (["noisy.wav"], 0),
        (["clean.wav", "--fail-on-findings"], 0),
        (["noisy.wav", "clean.wav", "--fail-on-findings"], 3),
        (["noisy.wav", "--json", "--fail-on-findings"], 3),
        (["noisy.wav", "missing.wav", "--csv", "--fail-on-findings"], 1),
    ],
)
def test_classify_exit_status_reports_findings_only_if_requested(arguments, expected_status):
    result = run_cli("classify", *arguments, check=False, cwd=EXAMPLES)
    assert result.returncode == expected_status
    assert arguments[0] in result.stdout


def test_version_option_prints_package_version():
    assert run_cli("--version").stdout == f"callgrade {version('callgrade')}\n"


def test_classify_unreadable_file_does_not_stop_batch(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "a.wav").write_text("not audio")
    (tmp_path / "notes.txt").write_text("not a recording, so not tried")
    shutil.copy(EXAMPLES / "noisy.wav", tmp_path / "deep/B.WAV")
    result = run_cli("classify", tmp_path, "--json", check=False)
    assert result.returncode == 1
    assert json.loads(result.stdout)["label"] == "background_noise"
    [error] = result.stderr.splitlines()
    assert "a.wav: not audio" in error


def test_classify_in_processes_gives_same_verdicts_in_order(classifier, tmp_path):
    clips = [encode_wav(make_speech(1.5, dbfs=level)) for level in (-24, -45)]
    for index in range(MIN_FILES_FOR_PROCESSES):
        (tmp_path / f"{index:04}.wav").write_bytes(clips[index % 2])
    (tmp_path / "0100-bad.wav").write_text("not audio")
    result = run_cli("classify", tmp_path, "--json", check=False)
    assert (result.returncode, result.stderr.count("0100-bad.wav: not audio")) == (1, 1)
    verdicts = [classifier.classify(clip).model_dump(mode="json") for clip in clips]
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {"path": str(tmp_path / f"{index:04}.wav")} | verdicts[index % 2]
        for index in range(MIN_FILES_FOR_PROCESSES)
    ]


def test_classify_file_name_is_escaped(tmp_path):
    name = "=1+1 [red]\x1b[2J.wav"
    shutil.copy(EXAMPLES / "clean.wav", tmp_path / name)
    [row] = csv.DictReader(io.StringIO(run_cli("classify", name, "--csv", cwd=tmp_path).stdout))
    assert (row["path"][:5], row["label"]) == ("'=1+1", "no_impairment")
    assert r"[red]\x1b[2J" in run_cli("classify", name, cwd=tmp_path).stdout


def test_classify_reads_headerless_audio_from_standard_input(tmp_path):
    (tmp_path / "in").write_bytes(encode_wav(make_speech(3), 8_000, "ALAW", "RAW"))
    with (tmp_path / "in").open("rb") as file:
        result = run_cli("classify", "-", "--format", "alaw", "--json", stdin=file)
    assert json.loads(result.stdout)["duration_s"] == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["classify", "missing.wav"], "No such file"),
        (["classify", "."], "no recordings"),
        (["classify", EXAMPLES, "--model", "nothing"], "no model"),
        (["serve", "--model", "nothing"], "no model"),
        (["evaluate", "missing.csv"], "No such file"),
        (["classify", "--bogus"], "--bogus"),
    ],
)
def test_command_error_is_one_line(arguments, message, tmp_path):
    result = run_cli(*arguments, check=False, cwd=tmp_path)
    assert result.returncode != 0
    [line] = result.stderr.splitlines()
    assert message in line


def test_server_and_command_line_import_no_training_library():
    program = (
        "import sys, callgrade.cli, callgrade.api.app as api;"
        "callgrade.cli.create_app(); api.create_app();"
        "print({'torch', 'librosa', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
