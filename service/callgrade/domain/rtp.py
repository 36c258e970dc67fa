"""The identity and packet statistics of a stream in a capture."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Unreadable = Literal["encrypted", "unknown_codec", "truncated"]


class Rtp(BaseModel):
    """One RTP stream of a capture."""

    model_config = ConfigDict(frozen=True)

    ssrc: int
    source: str
    destination: str
    call: int = Field(description="Streams of one call share this number.")
    call_id: str | None = Field(description="From SIP, if the capture has it.")
    codec: str = Field(description="Several codecs are joined by `+`, in order of first use.")
    start_s: float = Field(description="Offset from the first stream; the origin of `segments`.")
    duration_s: float
    packets: int = Field(description="All received, including duplicates, DTMF and comfort noise.")
    lost: int
    longest_burst: int = Field(description="The highest number of consecutive lost packets.")
    duplicates: int
    late: int | None = Field(description="Packets too late for a jitter buffer of 100 ms.")
    jitter_ms: float | None = Field(description="The mean of RFC 3550's running estimate.")
    max_jitter_ms: float | None
    loss_percent: float | None = Field(None, description="The lost share of the packets due.")
    longest_gap_s: float | None = Field(None, description="Of consecutive lost or late packets.")
    e_model_mos: float | None = Field(
        None, description="From the codec, the loss and the delay (ITU-T G.107); 1 to 4.41."
    )
    far_end_loss_percent: float | None = Field(
        None, description="The loss that the stream's receiver reports in RTCP."
    )
    round_trip_ms: float | None = Field(None, description="The median, from RTCP.")
    distortion_origin: Literal["network", "upstream"] | None = Field(
        None,
        description="`network`: it coincides with packets lost or late on the network. "
        "`upstream`: the packets are intact, so it originates in the sender or an earlier hop.",
    )
