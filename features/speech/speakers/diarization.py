"""Who spoke when in one recording: from its marks, its channels, or else the sound itself."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_dilation

from configs.errors import InputError
from features.source import library_versions
from features.speech.audio.reading import read_sound, read_tracks
from features.speech.speakers import encoder
from features.speech.speakers.channels import frame_power, main_channel, split_channels
from features.speech.speakers.clustering import STRONG, WEAK, cluster_voices
from features.speech.speakers.detector import HOP, RATE, detect_speech
from features.speech.speakers.resegmentation import resegment
from features.speech.speakers.voices import ALL, ORDINALS, Voices, turns_of
from features.speech.transcripts.turns import Turn

LONGEST_UNCHECKED = 30
"""Seconds. Without the pretrained extra, a recording up to this long is taken for one voice."""

_METHOD = "1"
_FADE = 20  # frames of speech too faint to place, which go with the speech that they adjoin
_LEAST_DETECTED = 0.3  # the share of the channels' sound that must be speech
_FEWEST_FRAMES = 80  # that make a voice, or its print


def is_installed() -> bool:
    return all(map(find_spec, ("torch", "silero_vad")))


def made_with() -> dict[str, str]:
    """All that decides who is found to speak when, besides the audio."""
    models = (
        {"resemblyzer": encoder.VERSION, **library_versions("silero-vad")} if is_installed() else {}
    )
    return {"diarization": _METHOD, **models}


def find_voices(path: Path, content: bytes | None = None, marks: Sequence[Turn] = ()) -> Voices:
    """`marks` are timed turns, which are kept and only given prints.

    `content` stands for a file on another machine.
    """
    if marks and not is_installed():
        return Voices.from_turns(marks)
    count = 1 if marks else sum(map(len, read_tracks(path, content)))
    by_channel, side = {}, None
    if count > 1:  # they are read one at a time, so that many channels take no more memory
        sounds = (read_sound(path, RATE, content, channels=[each]) for each in range(count))
        power = np.transpose([frame_power(sound.samples) for sound in sounds])
        by_channel, side = split_channels(power), main_channel(power)
    if is_installed():
        samples = read_sound(path, RATE, content).samples
        speech, mel = detect_speech(samples), encoder.mel_power(samples)
        voices = _with_prints(marks, speech, mel) if marks else _heard(by_channel, speech, mel)
    elif by_channel or read_sound(path, RATE, content).seconds <= LONGEST_UNCHECKED:
        voices = _named(list(by_channel.items()), np.inf, np.any(list(by_channel.values()), axis=0))
    else:
        raise InputError(
            f"Nothing says who speaks when in {path}. To have its voices told apart, add the "
            'pretrained extra in deepsplit\'s checkout: pip install ".[pretrained]". Or give a '
            "segmentation, or --speaker all if only the participant speaks."
        )
    return voices if voices.channels or side is None else replace(voices, channels={ALL: side})


def _heard(by_channel: dict[int, np.ndarray], speech: np.ndarray, mel: np.ndarray) -> Voices:
    sounding = np.any(list(by_channel.values()), axis=0)
    if np.sum(speech & sounding) < _LEAST_DETECTED * np.sum(sounding):
        speech = sounding  # it is sung, say, and the detector is no judge of it
    spoken = {channel: own & speech for channel, own in by_channel.items()}
    spoken = {channel: own for channel, own in spoken.items() if own.sum() >= _FEWEST_FRAMES}
    if len(spoken) < 2:
        found, evidence = _split(mel, speech, WEAK)
        return _named([(None, own) for own in found], evidence, speech, mel)
    speakers: list[tuple[int | None, np.ndarray]] = []
    people = np.sum(list(spoken.values()), axis=0)
    faint, at_once = speech & (people == 0), people > 1
    spoken = {c: binary_dilation(own, iterations=_FADE, mask=faint) for c, own in spoken.items()}
    for channel, own in spoken.items():  # a spouse may share the participant's microphone
        sharing, _ = _split(mel, own & speech & ~at_once, 2 * STRONG)
        speakers += [(channel, each) for each in sharing or [own]]
    return _named(speakers, np.inf, np.any(list(spoken.values()), axis=0), mel)


def _split(mel: np.ndarray, speech: np.ndarray, least: float) -> tuple[list[np.ndarray], float]:
    """Each voice's frames, if there are several, and the evidence for that."""
    frames = np.flatnonzero(speech)
    rough, evidence = cluster_voices(mel[frames], least)
    if not evidence:
        return [], 0.0
    voices = np.full(len(speech), -1)
    voices[frames] = resegment(mel[frames], frames, rough)
    found = [own for v in range(rough.max() + 1) if (own := voices == v).sum() >= _FEWEST_FRAMES]
    return (found, evidence) if len(found) > 1 else ([], 0.0)


def _named(
    speakers: Sequence[tuple[int | None, np.ndarray]],
    evidence: float,
    speech: np.ndarray,
    mel: np.ndarray | None = None,
) -> Voices:
    """From each speaker's channel and frames. They are named in order of first speaking."""
    if not speakers:
        return Voices()
    named = dict(zip(ORDINALS, sorted(speakers, key=lambda each: each[1].argmax()), strict=False))
    turns = turns_of({name: own for name, (_, own) in named.items()}, speech)
    voices = Voices(turns) if mel is None else _with_prints(turns, speech, mel)
    channels = {name: channel for name, (channel, _) in named.items() if channel is not None}
    return replace(voices, channels=channels, evidence=evidence)


def _with_prints(turns: Sequence[Turn], speech: np.ndarray, mel: np.ndarray) -> Voices:
    speaking = {turn.speaker: np.zeros(len(speech), bool) for turn in turns}
    for turn in turns:
        if turn.span:
            start, end = (ms * RATE // 1000 // HOP for ms in turn.span)
            speaking[turn.speaker][start:end] = True
    alone = speech & (np.sum(list(speaking.values()), axis=0) == 1)
    prints = {
        speaker: encoder.voice_print(mel[own & alone])
        for speaker, own in speaking.items()
        if np.sum(own & alone) >= _FEWEST_FRAMES
    }
    return replace(Voices.from_turns(turns), prints=prints)
