"""Metrics, lenses and calibration methods. All of it is arithmetic on arrays."""
