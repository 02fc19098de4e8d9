"""Transcripts in any format: who speaks when, what they say, and how fluently."""
