"""What the verbs share in taking their inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from nuscint.detector import Detector, DetectorLike, load_detector
from nuscint.errors import InputError
from nuscint.io.exclusions import GoodRuns, Intervals, VetoIntervals, read_good_runs, read_veto_intervals
from nuscint.io.file_lists import with_lists_expanded
from nuscint.io.maps import ColumnMap, ColumnsLike, load_column_map, open_mapped
from nuscint.io.maps.description import TableMap
from nuscint.io.recording import REQUIRED, Recording
from nuscint.io.tables import TableLike, read_provenance, source_name


@dataclass(frozen=True)
class HowToRead:
    """A verb's options on how to read the user's tables, and what to leave out."""

    columns: ColumnMap = field(default_factory=ColumnMap)
    good_runs: Intervals | None = None
    veto_intervals: VetoIntervals = field(default_factory=VetoIntervals)
    sort: bool = False
    # The files that say so.
    files: tuple[str | Path, ...] = ()

    @classmethod
    def parse(
        cls,
        columns: ColumnsLike | None = None,
        good_runs: GoodRuns | None = None,
        veto_intervals: TableLike | None = None,
        sort: bool = False,
    ) -> Self:
        given = load_column_map(columns)
        return cls(
            given,
            None if good_runs is None else read_good_runs(good_runs),
            VetoIntervals()
            if veto_intervals is None
            else read_veto_intervals(veto_intervals, given.veto_intervals),
            sort,
            tuple(item for item in (columns, good_runs, veto_intervals) if isinstance(item, str | Path)),
        )

    @property
    def settings(self) -> dict[str, Any]:
        """For the provenance; only what was asked for. Good runs are ranges that include both ends."""
        runs = self.good_runs
        stated = {
            "columns": self.columns.stated(),
            "good_runs": runs and list(zip(runs.start.tolist(), (runs.end - 1).tolist(), strict=True)),
            "veto_intervals": bool(self.veto_intervals),
            "sort": self.sort,
        }
        return {name: value for name, value in stated.items() if value}

    def recording(self, sources: Sequence[TableLike]) -> Recording:
        return Recording(sources, self.columns.triggers, self.good_runs, self.veto_intervals, self.sort)

    def finds_pairs_in(self, source: TableLike) -> bool:
        """Whether a table holds ready-made pairs, not triggers."""
        if _fits(source, self.columns.triggers, REQUIRED):
            return False
        sections = self.columns.model_fields_set
        return ("pairs" in sections and "triggers" not in sections) or _fits(
            source, self.columns.pairs, ["dt_ns"]
        )


def _fits(source: TableLike, section: TableMap, required: Sequence[str]) -> bool:
    try:
        with open_mapped(source, section, required):
            return True
    except InputError:
        return False


def input_tables(given: Any, required: bool = True) -> list[TableLike]:
    """One table or several, with each list of files replaced by those files."""
    tables = with_lists_expanded(as_list(given))
    if required and not tables:
        raise InputError("No input was given.")
    return tables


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
        if not own.same_as(detector):
            raise InputError(
                f"{name}: it is from {own.name} ({own.fingerprint()}), not {detector.name} ({detector.fingerprint()}). "
                "Give files of one detector, and name that one or none."
            )
    return detector


def check_effort(effort: float) -> None:
    if not 0.001 <= effort <= 100:
        raise InputError(f"An effort of {effort:g} is outside the range from 0.001 to 100.")
