"""What is predicted: a head holds its outputs, loss, pooling, calibration and forecast."""
