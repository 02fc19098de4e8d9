"""The sections of a study's report. Each also records its figures in metrics.json."""
