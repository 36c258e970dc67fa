"""Reads a labels file as clips with their annotations and splits."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from callgrade.annotations.clip_resolver import ClipResolver
from callgrade.annotations.readers import Annotation, read_annotations
from callgrade.domain.labels import Label
from callgrade.errors import TableError
from callgrade_training.data.splits import Split, select_split_groups

SPLITS_BY_NAME = {
    "train": Split.TRAIN,
    "training": Split.TRAIN,
    "validation": Split.VALIDATION,
    "val": Split.VALIDATION,
    "valid": Split.VALIDATION,
    "dev": Split.VALIDATION,
    "test": Split.TEST,
}


@dataclass(frozen=True)
class LabelledClip:
    path: Path
    annotations: list[Annotation]

    @property
    def source_location(self) -> str:
        """The file and row of the clip's first annotation, for error messages."""
        return self.annotations[0].source_location

    @property
    def group(self) -> str:
        """The first group that an annotation names, or else the clip's path."""
        groups = (annotation.group for annotation in self.annotations if annotation.group)
        return next(groups, str(self.path))

    @property
    def split(self) -> Split | None:
        """The split that the annotations name. Raises TableError if it is unknown or ambiguous."""
        names = {annotation.split.lower() for annotation in self.annotations if annotation.split}
        if len(names) > 1 or names - SPLITS_BY_NAME.keys():
            raise TableError(
                f"{self.annotations[-1].source_location}: the clip's split is {sorted(names)}; "
                f"expected one of {', '.join(Split)}"
            )
        return SPLITS_BY_NAME[names.pop()] if names else None

    @property
    def has_trusted_annotation(self) -> bool:
        return any(annotation.trusted for annotation in self.annotations)

    @property
    def majority_labels(self) -> tuple[Label, ...]:
        """The most often selected labels, counting only trusted annotations if there are any."""
        trusted = [annotation for annotation in self.annotations if annotation.trusted]
        counts = Counter(
            label for annotation in trusted or self.annotations for label in annotation.labels
        )
        return tuple(label for label, count in counts.items() if count == max(counts.values()))


def read_clips(labels_path: Path, audio_directory: Path | None = None) -> list[LabelledClip]:
    """Returns the clips that have an annotation with one of the five labels.

    Args:
        labels_path: A labels table or a crowd platform's export.
        audio_directory: Contains the recordings. The default is the directory of `labels_path`.

    Raises:
        TableError: The file is malformed, names a missing recording or has no labels.
    """
    resolver = ClipResolver(audio_directory or labels_path.parent)
    annotations_by_path = defaultdict(list)
    for annotation in read_annotations(labels_path):
        if annotation.labels:
            annotations_by_path[resolver.resolve(annotation)].append(annotation)
    if not annotations_by_path:
        raise TableError(f"{labels_path} holds no labels")
    return [LabelledClip(path, annotations) for path, annotations in annotations_by_path.items()]


def read_split_clips(
    labels_path: Path, audio_directory: Path | None, split_name: str | None
) -> tuple[list[LabelledClip], str]:
    """Returns the clips of `read_clips` that are in one split, and the name of that split.

    `split_name` is a value of `Split` or "all". By default it is "test" if the file has test clips,
    and "all" otherwise.

    Raises:
        TableError: The file cannot be read, or the split is empty.
    """
    clips = read_clips(labels_path, audio_directory)
    if split_name is None:
        split_name = "test" if any(clip.split == Split.TEST for clip in clips) else "all"
    selected = [clip for clip in clips if split_name in ("all", clip.split)]
    if not selected:
        raise TableError(f"{labels_path} has no {split_name} clips")
    return selected, split_name


def assign_splits(clips: list[LabelledClip]) -> list[Split]:
    """Returns each clip's split. Without validation clips, a tenth of the groups validate."""
    splits = [clip.split or Split.TRAIN for clip in clips]
    if Split.VALIDATION in splits:
        return splits
    groups = {clip.group for clip in clips if clip.split != Split.TEST}
    validation_groups = set(select_split_groups(groups, Split.VALIDATION))
    return [
        Split.VALIDATION if split == Split.TRAIN and clip.group in validation_groups else split
        for clip, split in zip(clips, splits, strict=True)
    ]
