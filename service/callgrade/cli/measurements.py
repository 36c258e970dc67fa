"""Formats a measurement from the unit suffix of its name."""

from collections.abc import Mapping

# A suffix precedes any shorter one that it ends with.
UNIT_BY_SUFFIX = {
    "_per_s": "/s",
    "_ms": " ms",
    "_s": " s",
    "_dbfs": " dBFS",
    "_db": " dB",
    "_hz": " Hz",
    "_fraction": "%",
    "_percent": "%",
    "_count": "",
}
DISPLAY_WORDS = {"snr": "SNR", "mos": "MOS", "channel": "leg"}
DISPLAY_NAMES = {"level_db": "relative level", "e_model_mos": "E-model MOS"}


def format_measurement(name: str, value: float) -> str:
    """Returns text such as `delay 250 ms` for `delay_ms`. An unknown suffix stays in the name."""
    suffix = next((suffix for suffix in UNIT_BY_SUFFIX if name.endswith(suffix)), "")
    stem = name if suffix == "_count" else name.removesuffix(suffix)
    words = [DISPLAY_WORDS.get(word, word) for word in stem.split("_")]
    number = 100 * value if suffix == "_fraction" else value
    rounded = round(number, 2 if abs(number) < 10 else 1)
    display_name = DISPLAY_NAMES.get(name, " ".join(words))
    return f"{display_name} {rounded:.10g}{UNIT_BY_SUFFIX.get(suffix, '')}"


def format_measurements(measurements: Mapping[str, object]) -> list[str]:
    """Formats each numeric value of `measurements`, and skips the others, such as None."""
    return [
        format_measurement(name, value)
        for name, value in measurements.items()
        if isinstance(value, int | float) and not isinstance(value, bool)
    ]
