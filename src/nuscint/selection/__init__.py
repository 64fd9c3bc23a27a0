"""From triggers to candidates: pairing, vetoes, selectors and their thresholds."""
