"""A module for each transcript format, found by `transcripts.reading`.

Each has `SUFFIXES` in lower case, a `RANK` (the lowest says most), and
`parse(path, text, language)`, which gives a `Transcript`. These are optional:

- `recognises(text)`, by which it also reads a file whose name ends in .txt or in something unknown.
- `read(path)`, in place of `parse`, gives a document's text, which is then read as a .txt file is.
- `IS_SHARED = True`, if most files with its suffixes are no transcripts.
"""
