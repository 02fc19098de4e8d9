"""Transcribing with whisper-tiny, against the plain `transformers` pipeline with word times.

`race`: word error and CPU time on the most fluent tenth of the read speech, and a second run.
`hesitations`: how many fillers, repeats and pauses of a synthesised script are kept.
`turns`: whether words stay in their own turns, in made-up interviews of two fluent readers.
`memory`: an hour's recording against a minute's. `vowels`: real held vowels give no words.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from _standin import Verdicts
from scipy.signal import resample_poly

from deepsplit import InputWarning, SpeechFeatures, read_corpus
from features.speech.language import LanguageChoice, split_words
from features.speech.pretrained.alignment import Word
from features.speech.pretrained.recogniser import recogniser
from features.speech.transcripts.disfluency import COUNTS, participant_counts
from features.speech.transcripts.reading import of_participant, read_transcript
from features.speech.transcripts.transcript import Transcript
from features.speech.transcripts.turns import Turn

RATE = 16_000
VOICES = ("ljspeech", "john")
SENTENCES = (
    "we took the early train to the coast last summer",
    "my sister keeps three goats behind her house",
    "the baker opens his shop before the sun comes up",
    "she left her umbrella on the bus again",
    "they painted the old fence a bright shade of green",
    "the children built a castle near the water",
    "he could not find his glasses anywhere this morning",
    "our neighbour grows beans along the garden wall",
)


@dataclass
class Bench(Verdicts):
    data: Path = Path()
    folder: Path = Path()
    model: str = ""

    def ours(self, audio: list[Path]) -> tuple[list[Transcript], float]:
        """Transcripts and embeddings, and the CPU seconds that they took."""
        corpus = pd.DataFrame({"audio": audio}, [path.stem for path in audio])
        places = {"transcribe": self.folder / "texts", "cache": self.folder / "cache"}
        models = {"asr_model": self.model, "audio_model": self.model}
        started = time.process_time()
        SpeechFeatures(["audio_embedding"], language="en", n_jobs=1, **places, **models).fit(corpus)
        seconds = time.process_time() - started
        texts = [self.folder / "texts" / f"{name}.cha" for name in corpus.index]
        read = (read_transcript(path, LanguageChoice()) for path in texts)
        return list(map(of_participant, read, texts)), seconds

    def plain(self, audio: list[Path]) -> tuple[list[Transcript], float]:
        from transformers import pipeline

        listen = pipeline("automatic-speech-recognition", self.model)
        options = {"return_timestamps": "word", "generate_kwargs": {"language": "en"}}
        started = time.process_time()
        texts = [
            listen(soundfile.read(path, dtype="float32")[0], **options)["text"] for path in audio
        ]
        seconds = time.process_time() - started
        files = [self.folder / f"{path.stem}.txt" for path in audio]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text, encoding="utf-8")
        read = (read_transcript(file, LanguageChoice()) for file in files)
        return list(map(of_participant, read, files)), seconds


def word_error(transcripts: list[Transcript], scripts: list[str]) -> float:
    """Fillers are no words, on either side."""
    errors = total = 0
    for transcript, script in zip(transcripts, scripts, strict=True):
        truth = split_words(script, "en")
        row = list(range(len(truth) + 1))
        for word in (word for turn in transcript.utterances for word in turn.words):
            above, row = row, [row[0] + 1]
            for place, true in enumerate(truth):
                row.append(min(above[place] + (word != true), above[place + 1] + 1, row[-1] + 1))
        errors, total = errors + row[-1], total + len(truth)
    return errors / total


def race(bench: Bench) -> None:
    speech = bench.data / "speech"
    speakers = pd.read_csv(speech / "speakers.csv", dtype={"id": str})
    fluent = speakers.nlargest(round(len(speakers) / 10), "fluency")["id"]
    prompts = pd.read_csv(speech / "utterances.csv", dtype={"speaker": str}).groupby("speaker")
    scripts, audio = (
        list(prompts["text"].agg(" ".join)[fluent]),
        [speech / f"{n}.flac" for n in fluent],
    )
    recogniser(bench.model)  # neither side is timed on loading
    (ours, seconds), (plain, plain_seconds) = bench.ours(audio), bench.plain(audio)
    error, plain_error = word_error(ours, scripts), word_error(plain, scripts)
    bench.judge(f"word error {error:.1%} against {plain_error:.1%}", error <= plain_error + 0.02)
    bench.judge(
        f"{seconds:.1f} s against {plain_seconds:.1f} s: {seconds / plain_seconds:.2f}x its time",
        seconds <= plain_seconds,
    )
    again = bench.ours(audio)[1]
    bench.judge(f"a second run takes {again:.2f} s", again < seconds / 10)


def turns(bench: Bench) -> None:
    speech = bench.data / "speech"
    fluent = pd.read_csv(speech / "speakers.csv", dtype={"id": str}).nlargest(24, "fluency")["id"]
    prompts = pd.read_csv(speech / "utterances.csv", dtype={"speaker": str})
    kept = moved = total = 0
    for pair in fluent.to_numpy().reshape(-1, 2)[6:]:  # the first six pairs chose the silence
        rows = prompts[prompts["speaker"].isin(pair)]
        rows = rows.iloc[rows.groupby("speaker").cumcount().argsort(kind="stable")]
        sounds = [
            soundfile.read(speech / f"{row.speaker}.flac", dtype="float32")[0][
                row.start_ms * RATE // 1000 : row.end_ms * RATE // 1000
            ]
            for row in rows.itertuples()
        ]
        spans = pairwise(np.cumsum([0, *map(len, sounds)]) * 1000 // RATE)
        codes = np.where(rows["speaker"] == pair[0], "PAR", "INV")
        marks = list(map(Turn, codes.tolist(), spans))
        heard = recogniser(bench.model).transcribe(np.concatenate(sounds), marks, "en")
        scripts = [split_words(text, "en") for text in rows["text"]]
        said = [
            split_words("".join(w.text for w in heard[t.speaker].words if _is_in(w, t)), "en")
            for t in marks
        ]
        total += len(marks)
        kept += sum(words[-1:] == script[-1:] for words, script in zip(said, scripts, strict=True))
        moved += sum(
            any(words[:1] == script[-1:] for words in said[at + 1 : at + 3])
            for at, script in enumerate(scripts)
        )
    print(f"{kept} of {total} turns end in the script's last word")
    bench.judge(f"{moved} of {total} last words moved to a later turn", moved <= total / 20)


def _is_in(word: Word, turn: Turn) -> bool:
    return turn.span[0] <= word.start and word.end <= turn.span[1]


def hesitations(bench: Bench) -> None:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    rng, audio, truth = np.random.default_rng(0), [], []
    for name in VOICES:
        file = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
        voice = PiperVoice.load(
            *(hf_hub_download("rhasspy/piper-voices", file + end) for end in ("", ".json"))
        )
        steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)  # so that every run is the same
        for number in range(8):
            said, counts = [], Counter[str]()
            for sentence in rng.permutation(SENTENCES)[:4]:
                words = sentence.split()
                for place in sorted(rng.choice(range(1, len(words) - 1), 2, False), reverse=True):
                    kind = rng.choice(["fillers", "repeats", "pauses"]) if number else "none"
                    forms = {
                        "fillers": f"{rng.choice(['um', 'uh'])},",
                        "repeats": f"{words[place]},",
                    }
                    words.insert(place, forms.get(kind, "|" * (kind == "pauses")))
                    counts[kind] += 1
                said.append(" ".join(words).capitalize() + ".")
            sounds = []
            for stretch in " ".join(said).split("|"):
                sounds += [chunk.audio_float_array for chunk in voice.synthesize(stretch, steady)]
                sounds.append(np.zeros(round(rng.uniform(0.8, 2) * 22_050)))
            samples = 0.5 * resample_poly(np.concatenate(sounds), 320, 441)
            audio.append(bench.folder / f"{name}{number}.wav")
            soundfile.write(audio[-1], samples + rng.normal(0, 1e-3, len(samples)), RATE)
            truth.append(counts)
    kinds = ["fillers", "repeats", "pauses"]
    true = pd.DataFrame(truth, columns=kinds).fillna(0)
    for title, listen in (("ours", bench.ours), ("plain", bench.plain)):
        found = pd.DataFrame(map(participant_counts, listen(audio)[0]), columns=COUNTS)[kinds]
        kept, extra = np.minimum(found, true).sum(), (found - true).clip(lower=0).sum()
        print(
            title,
            pd.DataFrame({"in the script": true.sum(), "kept": kept, "extra": extra}),
            sep="\n",
        )


def memory(bench: Bench) -> None:
    sounds = [
        soundfile.read(path, dtype="int16")[0] for path in sorted(bench.data.glob("speech/*.flac"))
    ]
    peaks = []
    for minutes in (1, 60):
        audio = bench.folder / f"{minutes}.wav"
        soundfile.write(audio, np.resize(np.concatenate(sounds), minutes * 60 * RATE), RATE)
        flags = ["--data", audio, "--out", bench.folder / "long", "--asr-model", bench.model]
        child = subprocess.Popen([sys.executable, "-m", "pipeline.transcribe", "--quiet", *flags])
        _, status, usage = os.wait4(child.pid, 0)
        assert not status
        peaks.append(usage.ru_maxrss / 2**20)
        print(f"{minutes} minutes: {usage.ru_utime + usage.ru_stime:.0f} CPU s, {peaks[-1]:.2f} GB")
    bench.judge(f"{peaks[1] / peaks[0]:.2f}x the memory (at most 1.5x)", peaks[1] <= 1.5 * peaks[0])


def vowels(bench: Bench) -> None:
    heard, _ = bench.ours(list(read_corpus(bench.data / "vowels")["audio"]))
    worded = sum(bool(re.search(r"\w", "".join(each.body))) for each in heard)
    bench.judge(f"{worded} of {len(heard)} held vowels were given words", not worded)


def main() -> int:
    checks = {check.__name__: check for check in (race, turns, hesitations, memory, vowels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=checks, nargs="+", default=list(checks))
    parser.add_argument("--model", default="openai/whisper-tiny")
    data = os.environ.get("DEEPSPLIT_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(data=arguments.data, folder=Path(folder), model=arguments.model)
        for name in arguments.only:
            checks[name](bench)
    return int(bench.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
