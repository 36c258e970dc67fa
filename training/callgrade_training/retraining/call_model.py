"""A call-level classifier in two parts: a frozen encoder, and a trainable head with pooling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO, Self

import torch
from torch import Tensor, nn

from callgrade.analysis.channel_processor import FrameOutputs
from callgrade.analysis.extraction import compute_frame_outputs
from callgrade.audio.speech_level import measure_active_speech_level
from callgrade.audio.types import Samples
from callgrade.domain.calls import Recording
from callgrade.domain.verdict import find_worst_channel_index
from callgrade.inference.pooling import (
    append_no_impairment_logit,
    combine_logits,
    compute_low_volume_logit,
    pool_logits,
)
from callgrade.inference.vad import VoiceActivityDetector
from callgrade_training.export.rehearsal import compute_frame_logits
from callgrade_training.networks.layers import Network


@dataclass(frozen=True)
class EncodedChannel:
    features: Tensor
    """bfloat16, [frame, feature]"""
    low_volume_logit: float

    @classmethod
    def from_frame_outputs(cls, frame_outputs: FrameOutputs) -> Self:
        """Converts one channel's outputs of a `ChannelEncoder`."""
        level_dbfs = measure_active_speech_level(frame_outputs.level_blocks)
        features = torch.from_numpy(frame_outputs.outputs).bfloat16()
        return cls(features, float(compute_low_volume_logit(level_dbfs)))


class ChannelEncoder:
    """Runs the layers below a network's head. They are frozen, so each call is encoded once."""

    def __init__(self, network: Network) -> None:
        self._network = network.eval()
        self._vad = VoiceActivityDetector()
        self.context_frames = network.context_frames

    @torch.no_grad()
    def __call__(self, frames: Samples) -> Samples:
        """Maps [frame, sample] to [frame, feature]."""
        features = self._network.extract_features(torch.from_numpy(frames).reshape(1, -1))
        return features[0, :, 0].T.numpy()

    def encode_recording(self, file: BinaryIO, recording: Recording) -> list[EncodedChannel | None]:
        """Encodes each channel of a stored recording's audio; None for one without speech."""
        channels = compute_frame_outputs(
            file, self._vad, self, recording.sample_rate, recording.format
        )
        return [
            None if outputs is None else EncodedChannel.from_frame_outputs(outputs)
            for outputs in channels
        ]


class CallModel(nn.Module):
    """Maps example rows, [batch], to logits, [batch, label], by the pooling rules of serving.

    Args:
        head: A network's head.
        get_channels: Returns the channels of the example in a row.
    """

    def __init__(
        self, head: nn.Module, get_channels: Callable[[int], list[EncodedChannel]]
    ) -> None:
        super().__init__()
        self.head = head
        self._get_channels = get_channels

    def train(self, mode: bool = True) -> Self:
        """Stays in evaluation mode, which preserves the parent's batch-norm statistics."""
        return super().train(False)

    def forward(self, rows: Tensor) -> Tensor:
        examples = [self._get_channels(row) for row in rows.tolist()]
        channels = [channel for example in examples for channel in example]
        features = torch.cat([channel.features for channel in channels])
        frame_counts = [len(channel.features) for channel in channels]
        frame_logits = compute_frame_logits(self.head, features).split(frame_counts)
        pooled_logits = torch.stack([pool_logits(logits, torch) for logits in frame_logits])
        low_volume_logits = torch.tensor([channel.low_volume_logit for channel in channels])
        impairment_logits = combine_logits(pooled_logits, low_volume_logits, torch)
        channel_logits = append_no_impairment_logit(impairment_logits, torch)

        worst_logits = []
        for logits in channel_logits.split([len(example) for example in examples]):
            no_impairment_scores = logits.detach().log_softmax(dim=1)[:, -1].tolist()
            worst_logits.append(logits[find_worst_channel_index(no_impairment_scores)])
        return torch.stack(worst_logits)
