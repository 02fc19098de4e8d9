"""From whatever --data names to one corpus."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from configs.errors import InputError, listing, suggestion
from features.problems import Problems
from features.speech.audio.decoding import SUFFIXES as AUDIO_SUFFIXES
from features.speech.corpora.corpus import RECORDING_SUFFIXES, Corpus, Split, id_key
from features.speech.corpora.labels import MAX_TABLE_BYTES, is_table_of_ids
from features.speech.corpora.manifest import is_manifest, read_manifest, with_labels
from features.speech.corpora.pairing import pair
from features.speech.corpora.releases import RELEASES, Place
from features.speech.corpora.tree import Tree, scan, squash
from features.speech.transcripts.formats.word import SUFFIXES as DOCUMENT_SUFFIXES
from features.speech.transcripts.reading import SHARED_SUFFIXES, is_transcript
from features.speech.transcripts.reading import SUFFIXES as TRANSCRIPT_SUFFIXES
from features.speech.transcripts.segmentation import read_segmentation
from features.tables.reader import read_table

LAYOUTS = (*RELEASES, "manifest")

_MOST_TABLES_TRIED = 200
_NO_SUCH_NAME = "Skipped: no recording has its name. A manifest can list it."
_PAPERWORK = ("readme", "licence", "license", "manifest")


def find_corpus(
    data: Path, problems: Problems, layout: str | None = None, labels: Path | None = None
) -> Corpus:
    """The release or manifest at or under `data`; `layout` chooses among several.

    With a table of `labels`, any folder of recordings will do.
    """
    if layout is not None:
        known = {squash(name): name for name in LAYOUTS}
        if squash(layout) not in known:
            raise InputError(f"There is no --corpus {layout!r}. {suggestion(layout, LAYOUTS)}")
        layout = known[squash(layout)]
    if not _is_folder(data):
        if _is_recording(data):
            raise InputError(f"{data} is one recording. Give a corpus's folder, or a manifest.")
        corpus = read_manifest(data, problems)
        return with_labels(corpus, labels, problems) if labels else corpus
    tree = _scan(data, labels)
    found = _layouts(tree)
    if not found and labels:
        corpus = replace(_plain_folder(data, tree, problems, "train"), other_tables=())
        return with_labels(corpus, labels, problems)
    if not found:
        raise InputError(f"No speech corpus was found in {data}. {_cure(tree)}")
    if layout is None and len(found) > 1:
        raise InputError(
            f"{data} holds several corpora, which are never mixed: {listing(found)}. "
            f"Choose one, as in --corpus {found[0]}."
        )
    if layout is not None and layout not in found:
        raise InputError(f"{data} holds no {layout!r} corpus, only {listing(found)}.")
    corpus = _assemble(data, tree, layout or found[0], problems)
    return (
        with_labels(corpus, labels, problems) if labels and corpus.layout == "manifest" else corpus
    )


def find_recordings(
    data: Path, problems: Problems, layout: str | None = None, labels: Path | None = None
) -> Corpus:
    """As `find_corpus`, but one recording, or a folder of any, will also do."""
    if (layout or labels) and (_is_folder(data) or not _is_recording(data)):
        return find_corpus(data, problems, layout, labels)
    if not _is_folder(data):
        if not _is_recording(data):
            return read_manifest(data, problems)
        partners = [
            path
            for path in sorted(data.parent.iterdir())
            if id_key(path.stem) == id_key(data.stem) and path.is_file()
            if path == data or path.suffix.lower() in (".csv", ".rttm") or _is_recording(path)
        ]
        if data.suffix.lower() in TRANSCRIPT_SUFFIXES:  # the one that was named, whatever its rank
            partners = [
                p for p in partners if p == data or p.suffix.lower() not in TRANSCRIPT_SUFFIXES
            ]
        return Corpus("files", "single file", data, pair(_anywhere(partners), problems))
    tree = _scan(data)
    if len(found := _layouts(tree)) > 1:
        raise InputError(f"{data} holds several corpora: {listing(found)}. Give one's own folder.")
    if found:
        return _assemble(data, tree, found[0], problems)
    corpus = _plain_folder(data, tree, problems)
    for path in corpus.other_tables[:_MOST_TABLES_TRIED]:  # one may say whose each recording is
        with suppress(InputError, OSError), warnings.catch_warnings(action="ignore"):
            if path.stat().st_size <= MAX_TABLE_BYTES:
                corpus = with_labels(corpus, path, Problems())
    return corpus


def find_files(folder: Path, problems: Problems) -> Corpus:
    """Every recording in a folder, whatever a manifest there lists."""
    return _plain_folder(folder, _scan(folder), problems)


def _scan(data: Path, labels: Path | None = None) -> Tree:
    """A text file named after a recording is its transcript. Others may be anything."""
    tree = scan(data)
    ids = {id_key(path.stem) for path in tree.recordings}
    named = (path for path in tree.texts if id_key(path.stem) in ids)
    paired = [
        path for path in named if path.suffix.lower() in DOCUMENT_SUFFIXES or _is_recording(path)
    ]
    tree.recordings += paired
    tree.texts = sorted(set(tree.texts).difference(paired))
    tree.tables = sorted([*tree.tables, *(p for p in tree.texts if p.suffix.lower() == ".txt")])
    tree.texts = [
        path for path in tree.texts if not (labels and path.resolve() == labels.resolve())
    ]
    return tree


def _is_recording(path: Path) -> bool:
    if path.suffix.lower() in SHARED_SUFFIXES:
        return is_transcript(path)
    if path.suffix.lower() == ".txt":
        return not (squash(path.stem).startswith(_PAPERWORK) or is_table_of_ids(path))
    return path.suffix.lower() in RECORDING_SUFFIXES


def _plain_folder(data: Path, tree: Tree, problems: Problems, split: Split = "test") -> Corpus:
    texts = set(filter(_is_recording, tree.texts))
    usual = {path.suffix.lower() for path in tree.recordings}
    for path in tree.texts:  # among recordings with no such transcripts, it is more likely a note
        if path in texts and (not usual or path.suffix.lower() in usual):
            tree.recordings.append(path)
        elif path in texts or path.suffix.lower() in DOCUMENT_SUFFIXES:
            problems.note(path, _NO_SUCH_NAME)
    tree.tables = sorted(set(tree.tables).difference(texts))
    if not tree.recordings:
        raise InputError(f"No recordings were found in {data}. {_cure(tree)}")
    _note_unused(tree, [], problems)
    ids = {id_key(path.stem) for path in tree.recordings}
    segmentations = [p for p in tree.tables if id_key(p.stem) in ids and p.suffix.lower() == ".csv"]
    for path in tree.rttms:
        if id_key(path.stem) in ids:
            segmentations.append(path)
        else:
            problems.note(path, _NO_SUCH_NAME)
    recordings = pair(_anywhere([*tree.recordings, *segmentations], split), problems)
    tables = tuple(sorted(set(tree.tables).difference(segmentations)))
    return Corpus("files", "plain folder", data, recordings, other_tables=tables)


def _is_folder(data: Path) -> bool:
    if not data.exists():
        raise InputError(f"{data} does not exist. Give the folder that the corpus was unpacked in.")
    if not data.is_dir() and data.suffix.lower() in (".zip", ".tgz", ".tar", ".gz"):
        raise InputError(f"{data} is an archive. Unpack it, and give its folder.")
    return data.is_dir()


def _anywhere(paths: Iterable[Path], split: Split = "test") -> dict[Path, Place]:
    return dict.fromkeys(paths, Place(split))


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


def _assemble(data: Path, tree: Tree, layout: str, problems: Problems) -> Corpus:
    if layout == "manifest":
        first, *others = _manifests(tree, by_content=True)
        if others:
            raise InputError(
                f"{data} holds several manifests: {listing([first, *others])}. Give --data one."
            )
        return read_manifest(first, problems)
    release = RELEASES[layout]
    segmentations = [
        path
        for path in tree.tables
        if path.suffix.lower() == ".csv" and "segmentation" in map(squash, path.parts[-3:-1])
    ]
    usable = [path for path in segmentations if _has_participant(path, problems)]
    places = {p: place for p in (*tree.recordings, *usable) if (place := release.place(p))}
    places = _of_one_kind(places, problems)
    by_id = {id_key(path.stem): place for path, place in places.items()}
    places |= {p: by_id[id_key(p.stem)] for p in tree.rttms if id_key(p.stem) in by_id}
    unused = [p for p in tree.recordings if not any(r.place(p) for r in RELEASES.values())]
    _note_unused(tree, unused, problems)
    tables = sorted(set(tree.tables).difference(segmentations))
    own = tuple(path for path in tables if squash(path.stem) in release.own_tables)
    rest = tuple(path for path in tables if path not in own)
    return Corpus(layout, f"{release.title} layout", data, pair(places, problems), own, rest)


def _has_participant(segmentation: Path, problems: Problems) -> bool:
    """Some of ADReSSo's own files have no PAR row. A damaged one is reported when it is read."""
    with suppress(InputError):
        if not any(turn.by_participant for turn in read_segmentation(segmentation)):
            problems.note(segmentation.stem, "The segmentation has no PAR row, and was not used.")
            return False
    return True


def _of_one_kind(places: dict[Path, Place], problems: Problems) -> dict[Path, Place]:
    """Pitt's 0wav folders hold denoised copies, whose features differ from the originals'."""
    audio = {path: place for path, place in places.items() if path.suffix.lower() in AUDIO_SUFFIXES}
    original, denoised = (
        {place.id for place in audio.values() if place.is_denoised == kind}
        for kind in (False, True)
    )
    if not (original and denoised):
        return places
    use_denoised = len(denoised) > len(original)
    skipped = {path for path, place in audio.items() if place.is_denoised != use_denoised}
    used, other = ("denoised", "original") if use_denoised else ("original", "denoised")
    for folder in sorted({path.parent for path in skipped}):
        problems.note(
            folder, f"Its {other} audio was skipped, so as not to mix it with the {used}."
        )
    return {path: place for path, place in places.items() if path not in skipped}


def _note_unused(tree: Tree, unused: list[Path], problems: Problems) -> None:
    for reason in tree.closed:
        problems.bad_file("folder", reason)
    for folder in dict.fromkeys(path.parent for path in unused):
        problems.note(folder, "The recordings here are no part of the task, and were skipped.")


def _cure(tree: Tree) -> str:
    if tree.closed:
        return tree.closed[0]
    if tree.archives and not tree.recordings:
        return f"Unpack {listing(path.name for path in tree.archives)} first."
    titles = ", ".join(release.title for release in RELEASES.values())
    return (
        f"Give the folder of a release as it was unpacked ({titles}). For your own recordings, "
        "add --labels with a table of ids and scores, or a manifest.csv. To try it out, use --demo."
    )
