"""The library, beside the baselines and on every input format."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed.measure import (
    CORES,
    make_continuous_speech,
    make_conversation,
    measure_median_ms,
    pin_to_cores,
    print_table,
)
from tests.helpers.captures import build_capture, packetize
from tests.helpers.signals import encode_wav, encode_with_ffmpeg

from callgrade import Classifier
from callgrade.model_bundle import BUNDLED_MODEL_NAMES
from callgrade.sources.audio_source import open_source

DURATIONS_S = {"3 s": 3, "10 s": 10, "10 min": 600, "1 h": 3600}
INPUT_BUILDERS: dict[str, Callable[[int], bytes]] = {
    "16 kHz WAV": lambda seconds: encode_wav(make_continuous_speech(seconds)),
    "Two-leg µ-law": lambda seconds: encode_wav(make_conversation(seconds), 8_000, "ULAW"),
    "MP3": lambda seconds: encode_with_ffmpeg(
        make_continuous_speech(seconds), "mp3", "libmp3lame", 16_000
    ),
    "Opus": lambda seconds: encode_with_ffmpeg(
        make_continuous_speech(seconds), "ogg", "libopus", 16_000
    ),
    "G.711 capture": lambda seconds: build_capture(packetize(make_continuous_speech(seconds))),
}


def run_benchmark(directory: Path) -> None:
    with pin_to_cores(CORES[:1]):
        _compare_with_baselines()
        _measure_formats()
    long_clip, multithreaded = (
        encode_wav(make_continuous_speech(3600)),
        Classifier(threads=len(CORES)),
    )
    time_ms = measure_median_ms(partial(multithreaded.classify, long_clip))
    print_table(
        "All cores on one call", ["Threads", "1 h of WAV, ms"], [[len(CORES), f"{time_ms:,.0f}"]]
    )


def _compare_with_baselines() -> None:
    """Interleaves the tools on each of 15 clips, so that background load affects all equally."""
    from benchmarks.speed.baselines import Dnsmos, LibrosaBaseline  # imports torch and DNSMOS

    tools = {name: Classifier(name).classify for name in BUNDLED_MODEL_NAMES}
    tools |= {"Plain script": LibrosaBaseline(), "DNSMOS": Dnsmos()}
    times = {}
    for seconds in (3, 10):
        times_by_clip = [
            [
                measure_median_ms(partial(tool, clip), 3 if name == "DNSMOS" else 15)
                for name, tool in tools.items()
            ]
            for clip in (encode_wav(make_continuous_speech(seconds, seed)) for seed in range(15))
        ]
        times[seconds] = dict(
            zip(tools, map(median, zip(*times_by_clip, strict=True)), strict=True)
        )
    times_3_s, times_10_s = times.values()
    rows = [
        [name, f"{times_3_s[name]:.2f}", f"{time_ms:.2f}"]
        + [f"{times_10_s[baseline] / time_ms:.1f}" for baseline in ("DNSMOS", "Plain script")]
        for name, time_ms in times_10_s.items()
    ]
    print_table(
        "WAV bytes to verdict", ["", "3 s, ms", "10 s, ms", "× DNSMOS", "× plain script"], rows
    )


def _decode_input(data: bytes) -> None:
    with open_source(data) as audio:
        for _ in audio.calls[0].chunks:
            pass


def _measure_formats() -> None:
    classifier, rows = Classifier(), []
    for name, build_input in INPUT_BUILDERS.items():
        row = [name]
        for seconds in DURATIONS_S.values():
            data, repeats = build_input(seconds), {600: 3, 3600: 1}.get(seconds, 51)
            total_ms, decoding_ms = (
                measure_median_ms(partial(job, data), repeats)
                for job in (classifier.classify, _decode_input)
            )
            digits = 1 if seconds < 60 else 0
            row.append(f"{total_ms:,.{digits}f} ({decoding_ms:,.{digits}f})")
        rows.append(row)
    print_table("Formats: total ms (of which decoding)", ["", *DURATIONS_S], rows)
