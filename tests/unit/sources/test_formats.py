import io
import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from callgrade import AudioError, CallgradeError, LimitError
from callgrade.audio import limits
from callgrade.audio.pcm import PCM16_FULL_SCALE, convert_to_pcm16
from tests.helpers.paths import EXAMPLES
from tests.helpers.signals import (
    RATE,
    encode_wav,
    encode_with_ffmpeg,
    make_silence,
    make_speech,
    make_white_noise,
    resample_audio,
)

NOISY = make_speech(4) + make_white_noise(4, -34)
CONTAINERS = {
    "wav": lambda: encode_wav(NOISY),
    "48 kHz 24-bit wav": lambda: encode_wav(NOISY, 48_000, "PCM_24"),
    "float wav": lambda: encode_wav(NOISY, 44_100, "FLOAT"),
    "8-bit wav": lambda: encode_wav(NOISY, 8_000, "PCM_U8"),
    "µ-law wav": lambda: encode_wav(NOISY, 8_000, "ULAW"),
    "extensible wav": lambda: encode_wav(NOISY, 8_000, format="WAVEX"),
    "wav49": lambda: encode_wav(NOISY, 8_000, "GSM610"),
    "rf64": lambda: encode_wav(NOISY, format="RF64"),
    "aiff": lambda: encode_wav(NOISY, format="AIFF"),
    "flac": lambda: encode_wav(NOISY, format="FLAC"),
    "mp3": lambda: encode_with_ffmpeg(NOISY, "mp3", "libmp3lame", 16_000),
    "opus": lambda: encode_with_ffmpeg(NOISY, "ogg", "libopus", 48_000),
    "webm without a duration": lambda: encode_with_ffmpeg(
        NOISY, "webm", "libopus", 48_000, live="1"
    ),
    "m4a": lambda: encode_with_ffmpeg(NOISY, "mp4", "aac", 44_100),
}
HEADERLESS = {
    "ulaw": lambda: encode_wav(NOISY, 8_000, "ULAW", "RAW"),
    "alaw": lambda: encode_wav(NOISY, 8_000, "ALAW", "RAW"),
    "sln": lambda: encode_wav(NOISY, 8_000, "PCM_16", "RAW"),
    "raw": lambda: encode_wav(NOISY, 8_000, "PCM_16", "RAW"),
    "sln16": lambda: encode_wav(NOISY, 16_000, "PCM_16", "RAW"),
    "gsm": lambda: encode_wav(NOISY, 8_000, "GSM610", "RAW"),
    "g722": lambda: encode_with_ffmpeg(NOISY, "g722", "g722", 16_000),
}


def assert_is_noisy_clip(verdict):
    assert verdict.label == "background_noise"
    assert verdict.duration_s == pytest.approx(4, abs=0.05)
    assert verdict.channels[0].speech_level_dbfs == pytest.approx(-24, abs=1.5)


@pytest.mark.parametrize("name", CONTAINERS)
def test_classify_any_container_gives_same_result(classifier, name):
    assert_is_noisy_clip(classifier.classify(CONTAINERS[name]()))


@pytest.mark.parametrize("format", HEADERLESS)
def test_classify_headerless_audio_uses_extension_or_format(classifier, format, tmp_path):
    path = tmp_path / f"CALL.{format.upper()}"
    path.write_bytes(HEADERLESS[format]())
    assert_is_noisy_clip(classifier.classify(path))
    assert_is_noisy_clip(classifier.classify(path.read_bytes(), format=format))
    with pytest.raises(AudioError, match="pass format"):
        classifier.classify(path.read_bytes())


@pytest.mark.parametrize("name", ["wav", "mp3", "opus"])
def test_classify_header_takes_precedence_over_format(classifier, name):
    assert_is_noisy_clip(classifier.classify(CONTAINERS[name](), format="ulaw"))


@pytest.mark.parametrize("stated_bytes", [0, 0xFFFF_FFFF, 0x7FFF_FFFF])
def test_classify_wav_with_placeholder_length_reads_all_audio(classifier, stated_bytes):
    data = bytearray(encode_wav(NOISY))
    struct.pack_into("<I", data, data.index(b"data") + 4, stated_bytes)
    assert_is_noisy_clip(classifier.classify(data))


def test_classify_any_source_type_gives_same_verdict(classifier):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    path = EXAMPLES / "call.wav"
    with path.open("rb") as file:
        sources = [str(path), path.read_bytes(), file, Pipe(path.read_bytes())]
        assert all(classifier.classify(source) == classifier.classify(path) for source in sources)


def test_classify_array_accepts_int16_float_and_either_layout(classifier):
    channels = resample_audio(np.stack([NOISY, make_speech(4, "john")]), 8_000)
    for array in (channels, channels.T, channels.astype(float), convert_to_pcm16(channels.T)):
        verdict = classifier.classify(array, 8_000)
        assert_is_noisy_clip(verdict)
        assert verdict.channels[1].label == "no_impairment"


@pytest.mark.parametrize(
    ("source", "rate", "message"),
    [
        (b"", None, "empty"),
        (encode_wav(make_silence(0)), None, "empty"),
        (b"path,label\n" * 500, None, "not audio"),
        (np.random.default_rng(0).bytes(50_000), None, "not audio"),
        ("missing.wav", None, "No such file"),
        (io.StringIO("text"), None, "binary file"),
        (NOISY, None, "sample_rate is required"),
        (np.zeros(0), RATE, "empty"),
        (np.zeros(RATE, np.int32), RATE, "int16 or float"),
        (NOISY * PCM16_FULL_SCALE, RATE, "scale them"),
        (np.append(NOISY, np.nan), RATE, "NaN"),
        (np.append(NOISY, -np.inf), RATE, "infinite"),
        (encode_wav(np.append(NOISY, np.nan), subtype="FLOAT"), None, "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_classify_invalid_input_raises_with_cause(classifier, source, rate, message):
    with pytest.raises(AudioError, match=message):
        classifier.classify(source, rate)


@pytest.mark.parametrize("name", ["wav", "wav49", "rf64", "aiff", "flac", "mp3", "m4a"])
def test_classify_truncated_file_raises(classifier, name):
    data = CONTAINERS[name]()
    with pytest.raises(AudioError, match="truncated"):
        classifier.classify(data[: len(data) // 2])


def test_classify_input_past_limit_raises(classifier, monkeypatch, tmp_path):
    one_hertz = bytearray(encode_wav(NOISY))
    struct.pack_into("<I", one_hertz, 24, 1)
    with pytest.raises(LimitError, match="1 Hz"):
        classifier.classify(one_hertz)
    with pytest.raises(LimitError, match="9 channels"):
        classifier.classify(encode_wav(np.zeros((9, RATE), np.float32)))
    with (tmp_path / "sparse.wav").open("w+b") as file, pytest.raises(LimitError, match="bytes"):
        file.truncate(limits.MAX_BYTES + 1)
        classifier.classify(file)
    monkeypatch.setattr(limits, "MAX_DURATION_S", 3)
    for name in ("flac", "webm without a duration"):
        with pytest.raises(LimitError, match="longer"):
            classifier.classify(CONTAINERS[name]())


def test_classify_playlist_opens_no_file_or_url(classifier, monkeypatch):
    requested_paths = []

    class RecordingHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            self.send_error(404)

    monkeypatch.chdir(EXAMPLES)
    with HTTPServer(("127.0.0.1", 0), RecordingHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.wav"
        for playlist in (
            "ffconcat version 1.0\nfile clean.wav\n",
            f"#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{url}\n#EXT-X-ENDLIST\n",
        ):
            file = io.BytesIO(playlist.encode())
            file.name = "list.m3u8"
            with pytest.raises(AudioError, match="not audio"):
                classifier.classify(file)
        server.shutdown()
    assert not requested_paths


@pytest.mark.parametrize("name", CONTAINERS)
def test_classify_corrupt_file_returns_finite_verdict_or_callgrade_error(classifier, name):
    rng, original = np.random.default_rng(0), np.frombuffer(CONTAINERS[name](), np.uint8)
    for _ in range(40):
        data = original[: rng.choice([len(original), rng.integers(1, len(original))])].copy()
        max_index = min(rng.choice([64, 600, len(data)]), len(data))
        data[rng.integers(max_index, size=4)] = rng.choice([0, 255, rng.integers(256)], size=4)
        try:
            verdict = classifier.classify(data.tobytes())
        except CallgradeError as error:
            assert "\n" not in str(error)
        else:
            json.dumps(verdict.model_dump(), allow_nan=False)  # raises on NaN and infinity
