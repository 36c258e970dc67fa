"""The supported file formats, and their detection by name and by signature."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import BinaryIO

from callgrade.errors import AudioError


@dataclass(frozen=True)
class RawAudioFormat:
    encoding: str
    sample_rate: int


# .pcm is omitted as ambiguous: it is µ-law in Asterisk, and 16-bit samples elsewhere.
RAW_AUDIO_FORMATS = {
    **dict.fromkeys(["ulaw", "ul", "mulaw", "pcmu"], RawAudioFormat("ULAW", 8_000)),
    **dict.fromkeys(["alaw", "al", "pcma"], RawAudioFormat("ALAW", 8_000)),
    **dict.fromkeys(["sln", "slin", "raw"], RawAudioFormat("PCM_16", 8_000)),
    **{f"sln{khz}": RawAudioFormat("PCM_16", khz * 1000) for khz in (12, 16, 24, 32, 48)},
    "gsm": RawAudioFormat("GSM610", 8_000),
    "g722": RawAudioFormat("g722", 16_000),
}

CONTAINER_FORMATS = {
    *("wav", "wav49", "wave", "rf64", "w64", "flac", "aif", "aiff", "au", "caf", "amr", "awb"),
    *("mp3", "aac", "m4a", "mp4", "3gp", "ogg", "oga", "opus", "spx", "webm", "mka", "mkv"),
    *("pcap", "pcapng", "cap"),
}
_SIGNATURES = {
    **{b"RIFF": "wav", b"RF64": "wav", b"FORM": "aiff", b"fLaC": "flac", b"OggS": "ogg"},
    **{b"ID3\x03": "mp3", b"ID3\x04": "mp3", b"#!AM": "amr", b"\x1aE\xdf\xa3": "webm"},
    **dict.fromkeys(
        [b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"M<\xb2\xa1", b"\xa1\xb2<M"], "pcap"
    ),
    b"\n\r\r\n": "pcapng",
}
RAW_FORMAT_HINT = "for headerless audio, pass format (ulaw, alaw, sln, sln16, gsm or g722)"


def get_extension(name: str) -> str:
    """Returns the extension of a file name, in lower case and without the dot."""
    return PurePath(name).suffix.removeprefix(".").lower()


def is_recording_name(name: str) -> bool:
    """Returns whether a file name, or a URL with or without a query, has an audio extension."""
    extensions = {get_extension(name), get_extension(name.partition("?")[0])}
    return any(key in RAW_AUDIO_FORMATS or key in CONTAINER_FORMATS for key in extensions)


def find_recordings(directory: Path) -> list[Path]:
    """Returns the files at any depth that have an audio extension and are not hidden, sorted."""
    paths = (path for path in directory.rglob("[!.]*") if is_recording_name(path.name))
    return sorted(path for path in paths if not path.is_dir())


def detect_container(file: BinaryIO) -> str | None:
    """Returns the extension that matches the file's signature, if any, and rewinds the file."""
    file.seek(0)
    magic = file.read(8)
    file.seek(0)
    return "m4a" if magic[4:] == b"ftyp" else _SIGNATURES.get(magic[:4])


def get_raw_format(format: str | None, sample_rate: int | None) -> RawAudioFormat | None:
    """Returns the headerless format that `format` names, or None for a container or no name.

    `sample_rate`, in Hz, overrides the format's default. Raises `AudioError` for an unknown name.
    """
    name = (format or "").lower().removeprefix(".")
    if not name or name in CONTAINER_FORMATS:
        return None
    if name not in RAW_AUDIO_FORMATS:
        raise AudioError(f"unknown format {format!r}; {RAW_FORMAT_HINT}")
    raw_format = RAW_AUDIO_FORMATS[name]
    return raw_format if sample_rate is None else replace(raw_format, sample_rate=sample_rate)


def get_format_from_name(name: str) -> str | None:
    """Returns the extension of a file name if it is that of a headerless format."""
    extension = get_extension(name)
    return extension if extension in RAW_AUDIO_FORMATS else None
