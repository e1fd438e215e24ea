"""Learning: classifiers, calibration, decisions and metrics."""
