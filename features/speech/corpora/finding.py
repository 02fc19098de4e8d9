"""From whatever --data names to one corpus."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from configs.errors import InputError, listing, suggestion
from features.speech.corpora.corpus import RECORDING_SUFFIXES, Corpus, id_key
from features.speech.corpora.labels import MAX_TABLE_BYTES
from features.speech.corpora.manifest import is_manifest, read_manifest
from features.speech.corpora.pairing import pair
from features.speech.corpora.releases import RELEASES, Place
from features.speech.corpora.tree import Tree, scan, squash
from features.speech.findings import Findings
from features.tables.reader import read_table

LAYOUTS = (*RELEASES, "manifest")

_MOST_TABLES_TRIED = 200


def find_corpus(data: Path, findings: Findings, layout: str | None = None) -> Corpus:
    """The release or manifest at or under `data`. `layout` chooses among several."""
    if layout is not None:
        known = {squash(name): name for name in LAYOUTS}
        if squash(layout) not in known:
            raise InputError(f"There is no --corpus {layout!r}. {suggestion(layout, LAYOUTS)}")
        layout = known[squash(layout)]
    if not _is_folder(data):
        if data.suffix.lower() in RECORDING_SUFFIXES:
            raise InputError(f"{data} is one recording. Give a corpus's folder, or a manifest.")
        return read_manifest(data, findings)
    tree = scan(data)
    found = _layouts(tree)
    if not found:
        raise InputError(f"No speech corpus was found in {data}. {_cure(tree)}")
    if layout is None and len(found) > 1:
        raise InputError(
            f"{data} holds several corpora, which are never mixed: {listing(found)}. "
            f"Choose one, as in --corpus {found[0]}."
        )
    if layout is not None and layout not in found:
        raise InputError(f"{data} holds no {layout!r} corpus, only {listing(found)}.")
    return _assemble(data, tree, layout or found[0], findings)


def find_recordings(data: Path, findings: Findings) -> Corpus:
    """As `find_corpus`, but one recording, or a folder of any, will also do."""
    if not _is_folder(data):
        if data.suffix.lower() not in RECORDING_SUFFIXES:
            return read_manifest(data, findings)
        partners = [
            path
            for path in sorted(data.parent.iterdir())
            if id_key(path.stem) == id_key(data.stem) and path.is_file()
            if path.suffix.lower() in (*RECORDING_SUFFIXES, ".csv")
        ]
        return Corpus("files", "single file", data, pair(_anywhere(partners), findings))
    tree = scan(data)
    if len(found := _layouts(tree)) > 1:
        raise InputError(f"{data} holds several corpora: {listing(found)}. Give one's own folder.")
    if found:
        return _assemble(data, tree, found[0], findings)
    if not tree.recordings:
        raise InputError(f"No recordings were found in {data}. {_cure(tree)}")
    _note_unused(tree, [], findings)
    ids = {id_key(path.stem) for path in tree.recordings}
    segmentations = [p for p in tree.tables if id_key(p.stem) in ids and p.suffix.lower() == ".csv"]
    recordings = pair(_anywhere([*tree.recordings, *segmentations]), findings)
    tables = tuple(sorted(set(tree.tables).difference(segmentations)))
    return Corpus("files", "plain folder", data, recordings, other_tables=tables)


def _is_folder(data: Path) -> bool:
    if not data.exists():
        raise InputError(f"{data} does not exist. Give the folder that the corpus was unpacked in.")
    if not data.is_dir() and data.suffix.lower() in (".zip", ".tgz", ".tar", ".gz"):
        raise InputError(f"{data} is an archive. Unpack it, and give its folder.")
    return data.is_dir()


def _anywhere(paths: Iterable[Path]) -> dict[Path, Place]:
    return dict.fromkeys(paths, Place("test"))


def _layouts(tree: Tree) -> list[str]:
    found = [name for name, release in RELEASES.items() if any(map(release.place, tree.recordings))]
    return found + ["manifest"] * bool(_manifests(tree, by_content=not found))


def _manifests(tree: Tree, by_content: bool) -> list[Path]:
    """Those so named; or else, `by_content`, any table that is one or was meant to be."""
    named = [path for path in tree.tables if path.suffix and "manifest" in squash(path.stem)]
    if (found := list(filter(_has_manifest_columns, named))) or not by_content:
        return found
    shallow_first = sorted(tree.tables, key=lambda path: len(path.parts))
    return list(filter(_has_manifest_columns, shallow_first[:_MOST_TABLES_TRIED])) or named[:1]


def _has_manifest_columns(path: Path) -> bool:
    with suppress(InputError, OSError), warnings.catch_warnings(action="ignore"):
        return path.stat().st_size <= MAX_TABLE_BYTES and is_manifest(read_table(path))
    return False


def _assemble(data: Path, tree: Tree, layout: str, findings: Findings) -> Corpus:
    if layout == "manifest":
        first, *others = _manifests(tree, by_content=True)
        if others:
            raise InputError(
                f"{data} holds several manifests: {listing([first, *others])}. Give --data one."
            )
        return read_manifest(first, findings)
    release = RELEASES[layout]
    segmentations = [
        path
        for path in tree.tables
        if path.suffix.lower() == ".csv" and "segmentation" in map(squash, path.parts[-3:-1])
    ]
    places = {p: place for p in (*tree.recordings, *segmentations) if (place := release.place(p))}
    unused = [p for p in tree.recordings if not any(r.place(p) for r in RELEASES.values())]
    _note_unused(tree, unused, findings)
    tables = sorted(set(tree.tables).difference(segmentations))
    own = tuple(path for path in tables if squash(path.stem) in release.own_tables)
    rest = tuple(path for path in tables if path not in own)
    return Corpus(layout, f"{release.title} layout", data, pair(places, findings), own, rest)


def _note_unused(tree: Tree, unused: list[Path], findings: Findings) -> None:
    for reason in tree.closed:
        findings.bad_file("folder", reason)
    for folder in dict.fromkeys(path.parent for path in unused):
        findings.note(folder, "The recordings here are no part of the task, and were skipped.")
    for path in tree.other_media:
        findings.note(path, "Skipped. Convert it to WAV, FLAC, MP3 or OGG to have it read.")


def _cure(tree: Tree) -> str:
    if tree.closed:
        return tree.closed[0]
    if tree.archives and not tree.recordings:
        return f"Unpack {listing(path.name for path in tree.archives)} first."
    if tree.other_media and not tree.recordings:
        return f"Convert files such as {tree.other_media[0]} to WAV, FLAC, MP3 or OGG."
    titles = ", ".join(release.title for release in RELEASES.values())
    return (
        f"Give the folder of a release as it was unpacked ({titles}), or list your own recordings "
        "in a manifest.csv with the columns id, audio and mmse. To try the program, use --demo."
    )
