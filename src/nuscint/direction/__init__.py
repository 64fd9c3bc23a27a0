"""From the PMTs' features to the neutrino's direction, and how well that works."""
