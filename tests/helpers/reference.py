"""Reads the files under tests/reference, and compares results with them."""

import json
from pathlib import Path

import pytest

REFERENCE_DIRECTORY = Path(__file__).parents[1] / "reference"
RELEASE_DIRECTORY = REFERENCE_DIRECTORY / "release_0_1_0"


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def assert_contains(actual, expected, tolerance=0, location="root"):
    """Asserts that `actual` equals `expected`, except that its objects may have more keys."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), location
        for key, value in expected.items():
            assert_contains(actual[key], value, tolerance, f"{location}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, tolerance, f"{location}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, abs=tolerance), location
    else:
        assert actual == expected, location
