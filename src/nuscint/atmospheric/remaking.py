"""A simulated sample stores no waveforms. Any event's can be made again from its seed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from nuscint.atmospheric.chain import Chain, Exposure
from nuscint.atmospheric.simulation import SOURCE_FILES, describe_source
from nuscint.detector.layout import layout_of
from nuscint.errors import InputError
from nuscint.io.atomic import refuse_overwriting
from nuscint.io.calibration import write_calibration
from nuscint.io.provenance import Provenance
from nuscint.io.samples import Sample
from nuscint.io.waveforms import Traces, write_waveforms
from nuscint.progress import track
from nuscint.simulation.atmospheric.source import EventSource, SourceSettings
from nuscint.waveform.settings import FeatureSettings


class Remaker:
    """The chain that made a sample. `inputs` are its generator file and flux table, if it had any."""

    def __init__(self, sample: str | Path, inputs: Iterable[str | Path] = ()) -> None:
        self.path = Path(sample)
        with Sample(sample) as opened:
            provenance = opened.provenance
            if provenance is None or provenance.seed is None or "source" not in provenance.settings:
                raise InputError(
                    f"{sample}: only a sample from `nuscint atmospheric simulate` can be made again."
                )
            photoelectrons = opened.truth("photoelectrons")["photoelectrons"]
            self._photoelectrons = dict(zip(opened.events.tolist(), photoelectrons.tolist(), strict=True))
            self.chain = Chain(
                opened.detector, FeatureSettings.parse(provenance.settings["features"], sample)
            )
        self.seed = provenance.seed
        self._source = self._source_settings(provenance.settings, [Path(path) for path in inputs])

    def _source_settings(self, recorded: dict[str, Any], inputs: list[Path]) -> SourceSettings:
        values = dict(recorded["source"])
        for key in SOURCE_FILES:
            if (name := values[key]) is not None:
                places = [path for path in inputs if path.name == name] + [
                    self.path.with_name(name),
                    Path(name),
                ]
                values[key] = next((path for path in places if path.is_file()), None)
                if values[key] is None:
                    raise InputError(
                        f"{self.path}: it was simulated from {name}. Give that file with --input."
                    )
        source = SourceSettings.parse(values, self.path)
        if describe_source(source)["sha256"] != recorded["sha256"]:
            raise InputError(
                f"{self.path}: its input files have changed since. Give the originals with --input."
            )
        return source

    def exposures(self, events: Iterable[int]) -> Iterator[Exposure]:
        with EventSource(self._source, self.chain.detector) as source:
            for event in events:
                if event not in self._photoelectrons:
                    raise InputError(f"{self.path}: no event {event}. Choose one of its dataset `event`.")
                exposure = self.chain.expose(source.event(self.seed, event).deposits, self.seed, event)
                # Another processor rounds differently, which reshuffles the photoelectrons and no more.
                expected = self._photoelectrons[event]
                if abs(len(exposure.hits.times_ns) - expected) > 8 * expected**0.5:
                    raise InputError(
                        f"{self.path}: event {event} now comes out differently. "
                        "Use the nuscint version that made it."
                    )
                yield exposure

    def waveforms(self, exposure: Exposure) -> Traces:
        traces = self.chain.waveforms(exposure)
        if traces is None:
            raise InputError(f"{self.path}: event {exposure.event} did not trigger, so it has no waveforms.")
        return traces


def waveforms(
    sample: str | Path,
    events: Iterable[int],
    output: str | Path,
    *,
    calibration_output: str | Path | None = None,
    inputs: Iterable[str | Path] = (),
) -> dict[str, Any]:
    """Write the waveforms of some events of a simulated sample and, if asked, the calibration for them."""
    events, inputs = list(events), list(inputs)
    if calibration_output is not None:
        refuse_overwriting(calibration_output, [sample, *inputs])
    remaker = Remaker(sample, inputs)
    chain = remaker.chain
    provenance = Provenance.record("waveforms", seed=remaker.seed, inputs=[sample], detector=chain.detector)
    remade = ((exposure.event, remaker.waveforms(exposure)) for exposure in remaker.exposures(events))
    ids = layout_of(chain.detector.pmts).ids
    write_waveforms(
        output,
        chain.digitiser.readout,
        track(remade, "Events", len(events)),
        provenance,
        [sample, *inputs],
        ids,
    )
    if calibration_output is not None:
        provenance = Provenance.record("calibration", detector=chain.detector)
        write_calibration(calibration_output, replace(chain.calibration, pmt_ids=ids), provenance, [output])
    return {"output": Path(output), "events": len(events)}
