"""What earlier formats stored: speech.json, whose model must hear as it did, and transcripts."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from features.speech.language import NAMES
from features.speech.recording import Recording
from features.speech.transcripts.segmentation import read_segmentation
from features.speech.transcripts.turns import floor_spans

_Content = dict[str, Any]

_FIRST_READING = ("sample_rate", "voice", "audio_kinds")
_FIRST_STUDY = ("target", "cutoff", "whole_scores", "layout", "synthetic")
_SECOND_OPTIONS: dict[str, _Content] = {
    "disfluency": {"own_time": False},
    "timing": {"revision": 1},
    "voice_quality": {"revision": 1},
    "text_embedding": {"as_published": False},
}
_MODEL_LABELS = {"text_embedding": "text model", "audio_embedding": "audio model"}


def migrated(content: _Content) -> _Content:
    if content.get("format_version", 1) == 1:
        content = _from_format_1(content)
    return _from_format_2(content) if content["format_version"] == 2 else content


def _from_format_1(content: _Content) -> _Content:
    rules = content.get("rules", "participant")
    states = {"interventions": {"rules": rules}, "disfluency": {"rules": rules, "by_word": False}}
    kept = {name: content[name] for name in _FIRST_READING if name in content}
    return {
        "format_version": 2,
        "preset": "paper" if rules == "authors" else "default",
        "sources": [{"name": name, "state": states.get(name, {})} for name in content["sources"]],
        "reading": kept | {"decoder": "libsndfile", "transcribers": ["person"]},
        "study": {name: content[name] for name in _FIRST_STUDY if name in content},
    }


def _from_format_2(content: _Content) -> _Content:
    reading = {"voice": "all", "decoder": "ffmpeg"} | content["reading"] | {"revision": 1}

    def pinned(model: str | None, label: str) -> str | None:
        _, is_known, revision = reading.get("made_with", {}).get(label, "").rpartition("@")
        return f"{model}@{revision}" if model and is_known else model

    def source(entry: _Content) -> _Content:
        if entry.get("origin", "deepsplit") != "deepsplit":
            return entry
        state = entry.get("state", {}) | _SECOND_OPTIONS.get(entry["name"], {})
        if label := _MODEL_LABELS.get(entry["name"]):
            state["model"] = pinned(state["model"], label)
        return entry | {"state": state}

    return content | {
        "format_version": 3,
        "sources": list(map(source, content["sources"])),
        "reading": reading | {"asr_model": pinned(reading.get("asr_model"), "recogniser")},
        "study": {k: v for k, v in content.get("study", {}).items() if k != "trained_on"},
    }


def old_transcripts(folder: Path, recording: Recording) -> list[Path]:
    """The files in which format 2 may have kept this recording's transcript."""
    stem = re.sub(r"[^\w\- ]", "_", recording.id)[:60].strip() or "_"
    return [folder / f"{stem}.cha", *sorted(folder.glob(f"{stem}.{'[0-9a-f]' * 12}.cha"))]


def old_stamps(recording: Recording, revision: str) -> set[str]:
    """What format 2 stamped on a transcript of this audio by this model, in any language."""
    path = recording.file("segmentation")
    floors = [(), floor_spans(read_segmentation(path, None, recording.id)) if path else ()]
    made_from = (
        json.dumps([recording.digest, revision, language, floor])
        for language in (None, *NAMES)
        for floor in floors
    )
    return {hashlib.sha256(text.encode()).hexdigest()[:12] for text in made_from}
