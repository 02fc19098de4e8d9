"""Finding a corpus, and joining its audio, transcripts and labels by ID."""
