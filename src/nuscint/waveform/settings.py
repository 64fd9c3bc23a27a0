"""The choices in the definition of the features."""

from typing import Literal

from nuscint.settings import Settings

FirstHitRule = Literal["first-peak", "paper"]

FRACTION = 0.2
EARLY_NS = 4.0
# A first peak must be this high, which a lone dark hit seldom is ...
FIRST_PEAK_PE_NS = 0.25
# ... and this share of the largest peak, which the filter's ringing never is.
FIRST_PEAK_SHARE = 0.05


class FeatureSettings(Settings):
    """`first_hit`: where the trace rises through 20 % of its largest peak ("paper"), or of its first."""

    first_hit: FirstHitRule = "paper"
