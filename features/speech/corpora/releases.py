"""The DementiaBank releases, each told by the last few folders above a file and by its name."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from features.names import fold
from features.speech.corpora.corpus import Split
from features.speech.corpora.tree import squash

_DEPTH = 4


@dataclass(frozen=True)
class Place:
    """What a file's path says about its recording."""

    split: Split
    participant: str = ""  # where one person has several recordings
    implied: dict[str, object] = field(default_factory=dict)
    id: str = ""  # if it is not the file's name
    is_denoised: bool = False


@dataclass(frozen=True)
class Release:
    title: str
    rule: Callable[[tuple[str, ...], str], Place | None]
    own_tables: tuple[str, ...] = ()

    def place(self, path: Path) -> Place | None:
        """None for a file that is not of this release."""
        return self.rule(_folders(Path(os.path.abspath(path.parent))), fold(path.stem))  # noqa: PTH100


@lru_cache(maxsize=256)
def _folders(folder: Path) -> tuple[str, ...]:
    return tuple(map(squash, [*[""] * _DEPTH, *folder.parts][-_DEPTH:]))


def _without_group(folders: tuple[str, ...], *groups: str) -> tuple[tuple[str, ...], str]:
    return (folders[:-1], folders[-1]) if folders[-1] in groups else (folders, "")


def _adress(folders: tuple[str, ...], name: str) -> Place | None:
    (*_, part, kind), group = _without_group(folders, "cc", "cd")
    is_transcript = kind.startswith("transcription") and (group or part in ("train", "test"))
    if kind != "fullwaveenhancedaudio" and not is_transcript:
        return None
    is_training = part == "train" or (group and part != "test")
    return Place("train" if is_training else "test", implied={"diagnosis": group})


def _pitt(folders: tuple[str, ...], name: str) -> Place | None:
    visit = re.fullmatch(r"((\d+)-(\d+))c?", name)  # some names end in the task's letter
    groups = [folder for folder in folders if folder in ("control", "dementia")]
    if not (visit and groups and "cookie" in folders):
        return None
    if {"fluency", "recall", "sentence"} & set(folders[folders.index("cookie") :]):
        return None
    implied = {"diagnosis": groups[-1], "visit": float(visit[3])}
    return Place("train", visit[2], implied, visit[1], is_denoised="0wav" in folders)


def _adresso(folders: tuple[str, ...], name: str) -> Place | None:
    (*_, task, part, kind), group = _without_group(folders, "ad", "cn")
    is_diagnosis = task == "diagnosis" or (task != "progression" and name.startswith("adrs"))
    if is_diagnosis and part in ("train", "testdist", "test") and kind in ("audio", "segmentation"):
        return Place("train" if part == "train" else "test", implied={"diagnosis": group})
    return None


def _adress_m(folders: tuple[str, ...], name: str) -> Place | None:
    if folders[-1] in ("samplegr", "testgr"):
        return Place("test" if folders[-1] == "testgr" else "train", implied={"language": "Greek"})
    if folders[-1] == "train" and name.startswith(("adrso", "madrs")):
        return Place("train", implied={"language": "English"})
    return None


def _taukadial(folders: tuple[str, ...], name: str) -> Place | None:
    task = re.fullmatch(r"tauka?dial-(\d+)-(\d+)", name)
    if task and folders[-1].endswith(("train", "test")):
        return Place(
            "test" if folders[-1].endswith("test") else "train", task[1], {"task": task[2]}
        )
    return None


RELEASES = {
    "adress": Release("ADReSS 2020", _adress, ("ccmetadata", "cdmetadata")),
    "pitt": Release("Pitt", _pitt, ("pittdata",)),
    "adresso": Release("ADReSSo 2021", _adresso, ("adressotrainmmsescores",)),
    "adress-m": Release("ADReSS-M 2023", _adress_m, ("traininggroundtruth", "samplegrgroundtruth")),
    "taukadial": Release("TAUKADIAL 2024", _taukadial, ("groundtruth",)),
}
FROM_PITT = ("pitt", "adress", "adresso", "adress-m")
"""These share recordings under other names; of ADReSS-M, only the English ones."""
