import shutil

import numpy as np
import pytest

from nuscint.atmospheric import simulate
from nuscint.atmospheric import simulated_calibration as calibration
from nuscint.atmospheric.chain import Chain
from nuscint.atmospheric.displays import event_sections
from nuscint.atmospheric.waveform_validation import fourier_agreement, take_survey
from nuscint.detector import load_detector
from nuscint.detector.layout import layout_of, tube_values
from nuscint.errors import InputError
from nuscint.io import sample_parts
from nuscint.io.samples import CHARGE, FIRST_HIT, Sample
from nuscint.report.page import write_page
from nuscint.simulation.atmospheric.neutrinos import PACKAGED_EVENTS

JUNO = load_detector("juno")


def contents(path):
    with Sample(path) as sample:
        return {"features": sample.features(), "event": sample.events, **sample.truth()}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated") / "sample.h5"
    simulate(path, n=5, seed=4, threads=1)
    return path


def test_features_follow_the_light(sample):
    stored = contents(sample)
    assert stored["features"].shape == (5, 17612, 6)
    assert stored["triggered"].all()
    shares = stored["features"][..., CHARGE].sum(axis=1) / stored["photoelectrons"]
    assert 0.95 < shares.max() < 1.01
    assert shares.min() > 0.6
    # No tube is lit before light could reach it from the vertex, give or take dark hits.
    layout = layout_of(JUNO.pmts)
    flight_ns = np.linalg.norm(layout.positions_m - stored["vertex_m"][:, None], axis=2) / 0.2998
    since_interaction = stored["features"][..., FIRST_HIT] + stored["window_start_ns"][:, None]
    assert np.mean((since_interaction > flight_ns)[:, layout.types == 0]) > 0.99


def test_an_event_depends_on_its_seed_and_index_alone(sample, tmp_path):
    simulate(tmp_path / "part.h5", n=2, first_event=3, seed=4, threads=2)
    np.testing.assert_equal(
        contents(tmp_path / "part.h5"), {name: rows[3:] for name, rows in contents(sample).items()}
    )
    simulate(tmp_path / "other.h5", n=1, seed=5)
    assert contents(tmp_path / "other.h5")["photoelectrons"][0] != contents(sample)["photoelectrons"][0]


def test_an_interrupted_job_resumes_and_gives_the_same_events(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(sample_parts, "CHUNKS_PER_PART", 2)
    output, original = tmp_path / "sample.h5", Chain.simulate

    def interrupted(chain, source_event, seed, event):
        if event == 3:
            raise KeyboardInterrupt
        return original(chain, source_event, seed, event)

    with monkeypatch.context() as patch:
        patch.setattr(Chain, "simulate", interrupted)
        with pytest.raises(KeyboardInterrupt):
            simulate(output, n=5, seed=4)
    assert not output.exists()
    with pytest.raises(InputError, match="other settings"):
        simulate(output, n=5, seed=9)
    assert simulate(output, n=5, seed=4)["resumed_after"] == 2
    np.testing.assert_equal(contents(output), contents(sample))
    assert list(tmp_path.iterdir()) == [output]


def test_remade_waveforms_give_the_samples_features_through_the_public_commands(run, sample, tmp_path):
    waveforms, gains, again = (tmp_path / name for name in ("waveforms.h5", "calibration.h5", "again.h5"))
    assert (
        run(
            "atmospheric", "waveforms", sample, "--event", 3, "-o", waveforms, "--write-calibration", gains
        ).code
        == 0
    )
    assert run("atmospheric", "features", waveforms, "--calibration", gains, "-o", again).code == 0
    with Sample(again) as remade:
        assert (remade.events.tolist(), remade.detector.name) == ([3], "juno")
        np.testing.assert_array_equal(remade.features()[0], contents(sample)["features"][3])
    assert (
        "no event 77"
        in run("atmospheric", "waveforms", sample, "--event", 77, "-o", tmp_path / "none.h5").err
    )
    assert not (tmp_path / "none.h5").exists()


def test_remaking_needs_the_generator_file_that_was_used(run, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    events = shutil.copy(PACKAGED_EVENTS, tmp_path / "elsewhere" / "mine.parquet")
    simulate(tmp_path / "sample.h5", n=1, events=events)
    assert b"elsewhere" not in (tmp_path / "sample.h5").read_bytes()
    command = (
        "atmospheric",
        "waveforms",
        tmp_path / "sample.h5",
        "--event",
        0,
        "-o",
        tmp_path / "waveforms.h5",
    )
    assert "--input" in run(*command).err
    assert run(*command, "--input", events).code == 0


def test_an_event_that_does_not_trigger_keeps_its_row(run, tmp_path):
    gun = ("--gun", "e-", "--kinetic-gev", 2e-5, "--vertex", 0, 0, 0)
    summary = run("atmospheric", "simulate", *gun, "-n", 2, "-o", tmp_path / "faint.h5", "--json").json
    assert (summary["events"], summary["triggered"]) == (2, 0)
    assert np.isnan(contents(tmp_path / "faint.h5")["features"]).all()


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (("--events", "none.root"), "none.root"),
        (("--vertex", 0, 0, 1), "--gun"),
        (("--gun", "mu-", "--vertex", 0, 0, 15000), "metres"),
        (("--detector", "none"), "no such detector"),
    ],
)
def test_bad_requests_leave_nothing(run, tmp_path, arguments, word):
    outcome = run("atmospheric", "simulate", *arguments, "-o", tmp_path / "sample.h5")
    assert (outcome.code, word in outcome.err, list(tmp_path.iterdir())) == (2, True, [])


def test_the_packaged_calibration_found_the_true_gains():
    assert list(calibration.PACKAGED.iterdir()) == [calibration.packaged_path(JUNO)]
    types = layout_of(JUNO.pmts).types
    mean_pulse = np.where(types == 0, 0.99 + 0.01 * 1.25, 0.9 + 0.1 * 2.3) * 116.8 / 0.136
    ratio = calibration.simulated_calibration(JUNO).gain / (tube_values(JUNO.pmts, "gain") * mean_pulse)
    for kind in (0, 1):
        assert ratio[types == kind].mean() == pytest.approx(1, abs=0.03)
        assert ratio[types == kind].std() < 0.035


def test_the_kernel_agrees_with_plain_ffts_on_neutrino_events():
    survey = take_survey(JUNO, 4)
    for rule, fused in survey.fused.items():
        assert fourier_agreement(fused, survey.fourier[rule])[-1] > 0.99


def test_the_pictures_of_an_event_make_a_page(sample, tmp_path):
    write_page(tmp_path / "page.html", "Event", event_sections(sample, 1))
    assert (tmp_path / "page.html").read_text().count("image/png") == 2
