"""A whole detector, how it is loaded, and when two count as the same."""

from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from nuscint.detector.analysis import Analysis
from nuscint.detector.optics import Optics
from nuscint.detector.photosensors import Electronics, Photosensors
from nuscint.detector.sections import LEFT_OUT, Section
from nuscint.detector.site import Response, Site
from nuscint.detector.target import Scintillator, Vessel
from nuscint.errors import InputError
from nuscint.settings import read_toml

PRESETS = Path(__file__).parent / "presets"


class Detector(Section):
    """Only the name and the vessel are always needed."""

    name: str
    vessel: Vessel
    scintillator: Scintillator = LEFT_OUT
    response: Response = LEFT_OUT
    site: Site = LEFT_OUT
    analysis: Analysis = LEFT_OUT
    optics: Optics = LEFT_OUT
    pmts: Photosensors = LEFT_OUT
    electronics: Electronics = LEFT_OUT

    def fingerprint(self) -> str:
        """What a trained model depends on. PMT order, positions and calibration may differ."""
        return f"{self.vessel.label} with {self.pmts.count} PMTs" if self.has("pmts") else self.vessel.label

    def same_as(self, other: Detector) -> bool:
        """A description without PMTs, which is enough for selecting, is compared by its vessel."""
        if self.has("pmts") and other.has("pmts"):
            return self.fingerprint() == other.fingerprint()
        return self.vessel.label == other.vessel.label

    def require_same(
        self,
        other: Detector,
        what: str,
        mend: str = "Train a model for that detector, or pass --allow-other-detector.",
    ) -> None:
        """Refuse to use `what`, which was made for this detector, on `other`."""
        if not self.same_as(other):
            raise InputError(
                f"{what} was made for {self.name} ({self.fingerprint()}), but the data are from "
                f"{other.name} ({other.fingerprint()}). {mend}"
            )


DetectorLike = Detector | str | Path


def load_detector(source: DetectorLike) -> Detector:
    """A preset by its name, or a TOML file. A file with `extends = "juno"` lists only what differs,
    and may drop parts of that preset with `without`.
    """
    if isinstance(source, Detector):
        return source
    values = _read_description(source)
    if isinstance(pmts := values.get("pmts"), dict) and "table" in pmts:
        from nuscint.io.pmt_table import with_table_read

        vessel = Detector.parse({key: values[key] for key in values if key != "pmts"}, source).vessel
        values["pmts"] = with_table_read(pmts, vessel, Path(source))
    return Detector.parse(values, source)


def _read_description(source: str | Path) -> dict[str, Any]:
    presets = sorted(path.stem for path in PRESETS.glob("*.toml"))
    path = PRESETS / f"{str(source).lower()}.toml" if str(source).lower() in presets else Path(source)
    if not path.is_file():
        raise InputError(f"{source}: no such detector. Give a TOML file or a preset: {', '.join(presets)}.")
    values = read_toml(path)
    base = values.pop("extends", None)
    if base is None:
        return values
    if base not in presets:
        raise InputError(f"{source}: `extends` must name a preset: {', '.join(presets)}.")
    inherited = _read_description(base)
    for dotted in values.pop("without", []):
        *tables, key = str(dotted).split(".")
        try:
            del reduce(getitem, tables, inherited)[key]
        except KeyError, TypeError:
            raise InputError(f"{source}: `without` lists {dotted}, which {base} does not have.") from None
    return _merged(inherited, values)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        # Reactors with other names are another site's, not more at this one.
        if key == "cores" and both_tables and not value.keys() & base[key].keys():
            both_tables = False
        merged[key] = _merged(base[key], value) if both_tables else value
    return merged
