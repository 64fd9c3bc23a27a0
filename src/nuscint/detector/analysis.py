"""A detector's standard reactor analysis: its cuts, muon veto and isolation."""

from pydantic import Field, NonNegativeFloat, PositiveFloat

from nuscint.settings import Settings

Range = tuple[float, float]


class Cuts(Settings):
    """Box cuts. Energy windows are open; the radius applies to both vertices."""

    prompt_mev: Range
    delayed_mev: tuple[Range, ...] = Field(min_length=1)
    radius_m: PositiveFloat
    distance_m: PositiveFloat
    delay_us: PositiveFloat


class Region(Settings):
    radius_m: PositiveFloat
    duration_s: float = Field(ge=0, le=60)


class Veto(Settings):
    # Without a column `is_muon`, a trigger above this energy is a muon.
    muon_energy_mev: PositiveFloat
    # The whole detector, after every muon.
    after_muon_s: float = Field(ge=0, le=60)
    # The whole detector, after a muon with no track, in data that has track columns.
    after_failed_fit_s: float = Field(ge=0, le=60)
    around_track: tuple[Region, ...]
    # Around each trigger above `neutron_energy_mev` that follows a muon within `after_muon_s`.
    around_neutron: Region
    neutron_energy_mev: PositiveFloat

    @property
    def longest_s(self) -> float:
        neutron = self.after_muon_s + self.around_neutron.duration_s
        return max(neutron, self.after_failed_fit_s, *(region.duration_s for region in self.around_track))


class Isolation(Settings):
    """A third trigger from `margin_us` before the prompt to as long after the delayed spoils a pair.

    It counts if it is above threshold and within `distance_m` of either, or looks like a capture
    to the standard cuts.
    """

    margin_us: float = Field(ge=0, le=1e5)
    distance_m: NonNegativeFloat


class Analysis(Settings):
    window_us: float = Field(gt=0, le=1e5)
    # No learned model selects a pair farther apart than this.
    reach_m: PositiveFloat
    cuts: Cuts
    veto: Veto
    isolation: Isolation

    @property
    def window_ns(self) -> int:
        return round(self.window_us * 1e3)
