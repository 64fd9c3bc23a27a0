"""What the verbs share in taking their inputs."""

from collections.abc import Sequence
from typing import Any

from nuscint.detector import Detector, DetectorLike, load_detector
from nuscint.errors import InputError
from nuscint.io.tables import TableLike, read_provenance, source_name


def as_list(given: Any) -> list[Any]:
    """One item or several, as a list."""
    return list(given) if isinstance(given, list | tuple) else [given]


def detector_of(
    tables: Sequence[TableLike], named: DetectorLike | None, fallback: DetectorLike | None = None
) -> Detector:
    """The detector that is named, or else the one that the tables carry. The two must agree."""
    records = [(source_name(table), read_provenance(table)) for table in tables]
    carried = [(name, record.detector) for name, record in records if record and record.detector]
    if named is None and len(carried) < len(records) and fallback is None:
        unknown = next(name for name, record in records if not (record and record.detector))
        raise InputError(
            f"{unknown}: it does not say which detector it is from. Name one, such as --detector juno."
        )
    chosen = named or (carried[0][1] if carried else fallback)
    if chosen is None:
        raise InputError("No input was given.")
    detector = load_detector(chosen)
    for name, own in carried:
        if own.fingerprint() != detector.fingerprint():
            raise InputError(
                f"{name}: it is from {own.name} ({own.fingerprint()}), not {detector.name} ({detector.fingerprint()}). "
                "Give files of one detector, and name that one or none."
            )
    return detector


def check_effort(effort: float) -> None:
    if not 0.001 <= effort <= 100:
        raise InputError(f"An effort of {effort:g} is outside the range from 0.001 to 100.")
