"""Which input to distrust: novelty and dissent for each source, and conflict for each column."""
