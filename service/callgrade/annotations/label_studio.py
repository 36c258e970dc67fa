"""Reads Label Studio's full JSON export."""

from pathlib import Path
from typing import Any

from callgrade.annotations.annotation import Annotation, AnnotationFile
from callgrade.annotations.table_reader import read_text
from callgrade.audio.formats import is_recording_name
from callgrade.domain.survey_tokens import is_known_token
from callgrade.domain.validation import parse_user_json
from callgrade.errors import TableError


def is_label_studio_file(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def read_label_studio(path: Path) -> AnnotationFile:
    """Returns the annotations that were not cancelled or rejected, or raises TableError."""
    try:
        tasks = parse_user_json(read_text(path))
    except ValueError as error:
        raise TableError(f"{path} is not JSON: {error}") from error
    annotations, total_count, ignored_questions = [], 0, set[str]()
    for number, task in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
        source_location = f"{path}, task {number}"
        try:
            annotations += _parse_task(task, source_location)
            total_count += len(task["annotations"])
            for annotation in task["annotations"]:
                label_results = _select_label_results(annotation)
                ignored_questions |= {
                    str(result.get("from_name") or next(iter(result["value"]), ""))
                    for result in annotation["result"]
                    if result not in label_results
                }
        except (KeyError, TypeError, AttributeError) as error:
            raise TableError(
                f"{source_location}: not a task of Label Studio's full JSON export"
            ) from error
    return AnnotationFile(
        annotations,
        rejected_count=total_count - len(annotations),
        ignored_questions=sorted(ignored_questions),
    )


def _parse_task(task: dict[str, Any], source_location: str) -> list[Annotation]:
    clips = [value for value in task["data"].values() if is_recording_name(str(value))]
    if len(clips) != 1:
        raise TableError(f"{source_location}: its data must name one recording, not {len(clips)}")
    return [
        _parse_annotation(annotation, clips[0], source_location)
        for annotation in task["annotations"]
        if not annotation.get("was_cancelled") and annotation.get("last_action") != "rejected"
    ]


def _select_label_results(annotation: dict[str, Any]) -> list[dict[str, Any]]:
    """Other questions, such as a rating, may be choices too, so known tokens take precedence."""
    results = [result for result in annotation["result"] if "choices" in result["value"]]
    known = [result for result in results if any(map(is_known_token, result["value"]["choices"]))]
    return known or results


def _parse_annotation(annotation: dict[str, Any], clip: str, source_location: str) -> Annotation:
    results = _select_label_results(annotation)
    rater = annotation.get("completed_by")
    rater_id = rater.get("id") if isinstance(rater, dict) else rater
    return Annotation(
        source_location=source_location,
        clip=clip,
        tokens=[token for result in results for token in result["value"]["choices"]],
        rater=None if rater_id is None else str(rater_id),
        trusted=bool(annotation.get("ground_truth")),
        is_from_crowd=True,
    )
