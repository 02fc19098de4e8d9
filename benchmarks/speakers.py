"""Telling voices apart: on real conversations and monologues, and its cost. Name the checks to run.

The method's settings were chosen on these conversations, and on 48 of the monologues.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from _standin import Verdicts
from scipy.optimize import linear_sum_assignment
from threadpoolctl import threadpool_limits

from features.speech.audio.reading import read_sound
from features.speech.speakers.clustering import FAIR
from features.speech.speakers.diarization import find_voices
from features.speech.speakers.participant import choose_participants
from features.speech.transcripts.segmentation import read_segmentation
from features.speech.transcripts.turns import Turn

RATE = 16_000


def alone(turns: Sequence[Turn], frames: int) -> tuple[np.ndarray, np.ndarray]:
    """(speakers, frames of 10 ms) in which each speaks alone, and the frames where two speak."""
    speakers = sorted({turn.speaker for turn in turns})
    speaking = np.zeros((len(speakers), frames), bool)
    for turn in turns:
        speaking[speakers.index(turn.speaker), turn.span[0] // 10 : turn.span[1] // 10] = True
    return speaking & (speaking.sum(axis=0) == 1), speaking.sum(axis=0) > 1


def conversation_files(data: Path) -> list[Path]:
    return sorted(p for p in (data / "conversations").iterdir() if p.suffix in (".flac", ".mp3"))


def conversations(data: Path, folder: Path, verdicts: Verdicts) -> None:
    errors = []
    for path in conversation_files(data):
        samples = read_sound(path, RATE).samples
        soundfile.write(averaged := folder / "averaged.wav", samples, RATE, "FLOAT")
        frames = len(samples) * 100 // RATE
        truth, overlap = alone(read_segmentation(path.with_suffix(".rttm")), frames)
        for kind, audio in (("averaged", averaged), ("as recorded", path)):
            found, _ = alone(find_voices(audio).turns, frames)
            shared = truth.astype(int) @ found.T
            right = shared[linear_sum_assignment(-shared)].sum()
            wrong, kept = 1 - right / shared.sum(), right / truth.sum()
            verdicts.judge(
                f"{path.stem}, {kind}: {len(found)} voices, {wrong:.1%} to the wrong one (at most "
                f"5%), {kept:.0%} kept (at least 75%); {1 - found.any(axis=0)[overlap].mean():.0%} "
                f"of {overlap.sum() / 100:.1f} s of overlap left out",
                wrong <= 0.05 and kept >= 0.75,
            )
            errors.append(wrong)
    print(f"To the wrong voice, averaged channels, on average: {np.mean(errors[::2]):.2%}")


def monologues(data: Path, folder: Path, verdicts: Verdicts) -> None:
    for name, paths in (("monologues", "speech/*.flac"), ("held vowels", "vowels/audio/*")):
        found = {path.name: find_voices(path) for path in sorted(data.glob(paths))}
        choices, _ = choose_participants(found, {}, {})
        whole = sum(choice.speaker == "all" for choice in choices.values())
        singly = sum(voices.evidence < FAIR for voices in found.values())
        verdicts.judge(
            f"{whole} of {len(found)} {name} are left whole as a corpus, and {singly} one by one",
            min(whole, singly) >= 0.9 * len(found),
        )


def hour(data: Path, folder: Path, verdicts: Verdicts) -> None:
    """Run it alone, since the peak of memory is the whole process's."""
    samples = read_sound(conversation_files(data)[0], RATE).samples
    with soundfile.SoundFile(path := folder / "hour.wav", "w", RATE, 2) as file:
        while file.frames < 3600 * RATE:
            file.write(np.c_[samples, samples][: 3600 * RATE - file.frames])
    started = time.process_time()
    with threadpool_limits(1):
        voices = find_voices(path)
    share = (time.process_time() - started) / 3600
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    verdicts.judge(
        f"{len(voices.seconds)} voices, in {share:.3f} of the hour (at most 0.1)", share <= 0.1
    )
    verdicts.judge(f"The peak of memory is {peak:.2f} GB (under 2)", peak < 2)


def main() -> int:
    checks = {check.__name__: check for check in (hour, conversations, monologues)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(checks), help=", ".join(checks))
    parser.add_argument("--data", type=Path, default=os.environ.get("DEEPSPLIT_DATA"))
    arguments, verdicts = parser.parse_args(), Verdicts()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.checks:
            checks[name](arguments.data, Path(folder), verdicts)
    return verdicts.misses


if __name__ == "__main__":
    sys.exit(main())
