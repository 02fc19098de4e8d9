"""A module for each transcript format, found by `transcripts.reading`.

Each has `SUFFIXES` in lower case, a `RANK` (the lowest wins where a recording has several
transcripts), and `parse(path, text, language)`, which gives a `Transcript`.
"""

__all__: list[str] = []
