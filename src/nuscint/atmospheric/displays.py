"""Pictures of one simulated event: its light on the PMTs, and one waveform before and after deconvolution."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from nuscint.atmospheric.chain import Chain, Exposure
from nuscint.atmospheric.remaking import Remaker
from nuscint.io.samples import CHARGE, Sample
from nuscint.io.waveforms import Traces
from nuscint.report.light import event_display
from nuscint.report.page import Section
from nuscint.report.waveforms import deconvolution_figure


def waveform_figure(chain: Chain, exposure: Exposure, traces: Traces, tube: int) -> Figure:
    """The paper's Figure 4. `traces` are those of every tube."""
    assert exposure.start_ns is not None
    return deconvolution_figure(
        chain.digitiser.readout.sample_ns,
        exposure.hits.of_tube(tube) - exposure.start_ns,
        traces.counts[tube],
        chain.extractor.deconvolved(traces, tube),
        chain.extractor(traces.take([tube]))[0][0],
    )


def event_sections(
    sample: str | Path, row: int, tube: int | None = None, inputs: Iterable[str | Path] = ()
) -> list[Section]:
    """For a row of a simulated sample. Without `tube`, the waveform is that of a tube of median charge."""
    with Sample(sample) as opened:
        event, features = int(opened.events[row]), opened.features(row, row + 1)[0]
        positions_m = opened.positions_m
        truth = {name: values[row] for name, values in opened.truth().items()}
    remaker = Remaker(sample, inputs)
    (exposure,) = remaker.exposures([event])
    traces = remaker.waveforms(exposure)
    if tube is None:
        tube = int(np.nanargmin(np.abs(features[:, CHARGE] - np.nanmedian(features[:, CHARGE]))))

    vertex_m, direction = truth["vertex_m"], truth["direction"]
    outward = vertex_m @ direction
    to_tubes = np.sqrt(outward**2 + remaker.chain.detector.pmts.radius_m**2 - vertex_m @ vertex_m) - outward
    marks = {
        "where the true direction points": vertex_m + to_tubes * direction,
        "nearest to the vertex": vertex_m,
    }
    return [
        Section(
            "One event",
            f"Event {event}: {truth['energy_gev']:.1f} GeV, of which {truth['visible_mev'] / 1e3:.1f} GeV is "
            f"visible, starting {np.linalg.norm(vertex_m):.1f} m from the centre. The maps show every PMT.",
            figures={"event-display": event_display(positions_m, features, marks)},
        ),
        Section(
            "One waveform",
            f"PMT {tube} saw {exposure.hits.counts[tube]} photoelectrons, and its deconvolved waveform adds "
            f"up to {features[tube, CHARGE]:.0f}. A feature's time is that of the pulse, which peaks "
            f"{remaker.chain.detector.electronics.pulse.peak_ns:g} ns after the photoelectron.",
            figures={"waveform-deconvolution": waveform_figure(remaker.chain, exposure, traces, tube)},
        ),
    ]
