"""A small invented corpus in ADReSS 2020's layout, for --demo. It says nothing about dementia.

Each speaker has a hidden severity. It sets the score, how often they hesitate or need a prompt,
and how slow and flat their buzzing "voice" is.
"""

from pathlib import Path

import numpy as np
import soundfile

_RATE = 16_000
_SENTENCES = (
    "a woman waters the garden",
    "two dogs chase a ball",
    "the ladder leans on the shed",
    "some washing hangs outside",
    "a child is hiding",
)
_HESITATIONS = (
    "&-um {0}",
    "&-hm {0}",
    "(..) {0}",
    "{0} [/] {0}",
    "<a big> [//] {0}",
    "that [: {0}]",
    "an(d) {0}",
    "we:ll {0}",
)
_VOWELS = ((730, 1090), (270, 2290), (300, 870), (530, 1840), (570, 840))  # formants, in Hz
_PITCH = {"female": 205, "male": 115}


def write_synthetic_corpus(folder: Path, train: int = 60, test: int = 24, seed: int = 0) -> None:
    tables = {name: ["ID;age;gender;Label;mmse"] for name in ("cc", "cd", "test")}
    for number in range(train + test):
        rng = np.random.default_rng([seed, number])
        name, sex = f"synthetic-{number + 1:03}", ("female", "male")[number % 2]
        severity, age = rng.uniform(), rng.integers(55, 85)
        mmse = int(np.clip(round(30 - 17 * severity + rng.normal()), 0, 30))
        impaired = severity + rng.normal(0, 0.1) > 0.4
        group = "" if number >= train else "cd" if impaired else "cc"
        tables[group or "test"].append(f"{name};{age};{sex};{impaired:d};{mmse}")

        lines, samples = _interview(severity, _PITCH[sex] * rng.lognormal(0, 0.08), rng)
        headers = ["@UTF8", "@Begin", f"@ID:\teng|Synthetic|PAR|{age};|{sex}|||Participant|||"]
        part = folder / ("train" if group else "test")
        transcript = _new(part / "transcription" / group / f"{name}.cha")
        transcript.write_text("\n".join([*headers, *lines, "@End\n"]), encoding="utf-8")
        audio = _new(part / "Full_wave_enhanced_audio" / group / f"{name}.wav")
        soundfile.write(audio, samples, _RATE)
    for group, rows in tables.items():
        name = "test_labels.txt" if group == "test" else f"train/{group}_meta_data.txt"
        if len(rows) > 1:
            (folder / name).write_text("\n".join([*rows, ""]), encoding="utf-8")


def _new(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _interview(
    severity: float, pitch: float, rng: np.random.Generator
) -> tuple[list[str], np.ndarray]:
    lines: list[str] = []
    sounds: list[np.ndarray] = []

    def say(speaker: str, text: str, syllables: list[np.ndarray], pause: float) -> None:
        start = sum(map(len, sounds))
        sounds.extend(syllables)
        end = sum(map(len, sounds))
        lines.append(f"*{speaker}:\t{text} \x15{1000 * start // _RATE}_{1000 * end // _RATE}\x15")
        sounds.append(np.zeros(int(pause * _RATE)))

    for sentence in rng.permutation(_SENTENCES)[:4]:
        if not lines or rng.random() < 0.8 * severity:
            say("INV", "and then ?", [_syllable(160, 0.1, rng) for _ in range(2)], 0.05)
        words = [
            rng.choice(_HESITATIONS).format(word) if rng.random() < 0.7 * severity else word
            for word in sentence.split()
        ]
        ending = "+..." if rng.random() < 0.4 * severity else "."
        melody = rng.lognormal(0, 0.15 - 0.12 * severity, len(words))
        syllables = [_syllable(pitch * step, 0.1 + 0.07 * severity, rng) for step in melody]
        say("PAR", " ".join([*words, ending]), syllables, rng.uniform(0.1, 0.2 + 0.5 * severity))
    samples = np.concatenate(sounds)
    return lines, 0.4 * samples + rng.normal(0, 0.002, len(samples))


def _syllable(pitch: float, seconds: float, rng: np.random.Generator) -> np.ndarray:
    """The harmonics of `pitch`, loudest near one vowel's formants, swelling and fading."""
    time = np.arange(int(seconds * rng.uniform(0.8, 1.2) * _RATE)) / _RATE
    harmonics = pitch * np.arange(1, 3000 // pitch)
    formants = np.array(_VOWELS[rng.integers(len(_VOWELS))])
    gains = 0.05 + (1 / (1 + ((harmonics[:, None] - formants) / 120) ** 2)).sum(axis=1)
    wave = (gains[:, None] * np.sin(2 * np.pi * harmonics[:, None] * time)).sum(axis=0)
    return wave / gains.sum() * np.sqrt(np.hanning(len(time)).clip(0))
