"""Making a model folder: export, quantisation and calibration."""
