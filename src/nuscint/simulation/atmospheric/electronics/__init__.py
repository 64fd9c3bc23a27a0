"""From photoelectrons to a trigger and the digitised waveform of every tube."""
