"""Atmospheric neutrinos: event source, transport, light and electronics."""
