"""The settings of an analysis session."""

from dataclasses import dataclass, field

from callgrade.analysis.attribution import AttributionConfig
from callgrade.analysis.packet_loss import PacketLossConfig
from callgrade.inference.chunked_inference import OFFLINE_CHUNK_FRAMES
from callgrade.inference.pooling import PoolingConfig
from callgrade.inference.segmentation import SegmentationConfig


@dataclass(frozen=True)
class AnalysisConfig:
    pooling: PoolingConfig = field(default_factory=PoolingConfig)
    segmentation: SegmentationConfig = field(default_factory=SegmentationConfig)
    packet_loss: PacketLossConfig = field(default_factory=PacketLossConfig)
    attribution: AttributionConfig = field(default_factory=AttributionConfig)
    min_low_volume_frames: int = 20
    """Less quiet speech in a channel of normal level is an aside or a breath, not a segment."""
    min_low_volume_run_frames: int = 10
    chunk_frames: int = OFFLINE_CHUNK_FRAMES
    """The minimum number of new frames for each run of a model. It trades memory for speed."""


DEFAULT_ANALYSIS_CONFIG = AnalysisConfig()
