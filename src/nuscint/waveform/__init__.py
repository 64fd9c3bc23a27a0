"""Calibration, deconvolution and features of PMT waveforms. Nothing here sees simulated truth."""
