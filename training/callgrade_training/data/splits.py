"""Assigns groups (speakers, noises, rooms or calls) to training, validation and test splits."""

import hashlib
from collections.abc import Iterable
from enum import StrEnum

HELD_OUT_FRACTION = 0.1
"""The fraction of the groups in the validation split, and again in the test split."""


class Split(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


def select_split_groups(groups: Iterable[str], split: Split) -> list[str]:
    """Returns the names among `groups` that belong to `split`.

    The result depends only on the names, so every seed has the same test set. With fewer than
    three groups, all are in the training split.
    """
    ranked = sorted(groups, key=lambda name: hashlib.sha256(name.encode()).digest())
    held_out_count = 0
    if len(ranked) >= len(Split):
        held_out_count = max(1, round(len(ranked) * HELD_OUT_FRACTION))
    match split:
        case Split.TEST:
            return ranked[:held_out_count]
        case Split.VALIDATION:
            return ranked[held_out_count : 2 * held_out_count]
        case Split.TRAIN:
            return ranked[2 * held_out_count :]
