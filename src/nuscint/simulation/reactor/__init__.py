"""Triggers at MeV energies: antineutrinos, radioactivity and muons."""
