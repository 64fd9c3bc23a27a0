"""From energy deposits to photoelectrons.

`tracer` follows single photons. `reference` does so for a whole event. `response` tabulates the
tracer's results for a point source, and `fast` draws an event's photoelectrons from those tables.
"""
