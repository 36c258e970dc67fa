"""Reads the findings of a capture's verdict."""


def list_finding_types(verdict):
    return [finding.type for finding in verdict.findings]


def find_finding(verdict, finding_type):
    [finding] = [finding for finding in verdict.findings if finding.type == finding_type]
    return finding


def get_edges(finding):
    """Returns the start of the first interval and the end of the last, in seconds."""
    return finding.intervals[0].start_s, finding.intervals[-1].end_s
