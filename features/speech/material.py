"""The quick first pass over a corpus: every transcript, and the header of every audio file."""

from collections import Counter
from dataclasses import dataclass, field

from features.speech.audio.reading import Header, read_header
from features.speech.audio.survey import content_digest
from features.speech.corpora.corpus import Corpus, Recording
from features.speech.findings import Findings
from features.speech.transcripts.chat import Person
from features.speech.transcripts.talk import Rules, Talk, segmentation_talk, transcript_talk


@dataclass(frozen=True)
class Material:
    """By ID. A recording is absent from a mapping where that file is absent or bad."""

    corpus: Corpus
    talks: dict[str, Talk] = field(default_factory=dict)
    headers: dict[str, Header] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)  # of the audio, or else the transcript

    @property
    def people(self) -> dict[str, Person]:
        return {name: talk.person for name, talk in self.talks.items()}

    @property
    def audio_kinds(self) -> Counter[str]:
        """How many recordings there are of each format and rate."""
        return Counter(f"{each.format} at {each.rate} Hz" for each in self.headers.values())


def read_material(corpus: Corpus, rules: Rules, findings: Findings) -> Material:
    material = Material(corpus)
    for recording in corpus.recordings:
        with findings.collecting(recording.id):
            _read_talk(recording, rules, material, findings)
        if recording.audio:
            with findings.collecting(recording.id):
                header = read_header(recording.audio)
                material.digests[recording.id] = content_digest(recording.audio)
                material.headers[recording.id] = header
    return material


def _read_talk(recording: Recording, rules: Rules, material: Material, findings: Findings) -> None:
    if recording.transcript:
        material.talks[recording.id] = transcript_talk(recording.transcript, rules)
        material.digests[recording.id] = content_digest(recording.transcript)
        if material.talks[recording.id].latin1:
            findings.note(recording.id, "The transcript is not UTF-8, and was read as Latin-1.")
    elif recording.segmentation:
        if talk := segmentation_talk(recording.segmentation):
            material.talks[recording.id] = talk
        else:
            findings.note(recording.id, "The segmentation has no PAR row, and was not used.")
