"""What a model answers: forecasts of numbers and of classes, their intervals and plots."""
