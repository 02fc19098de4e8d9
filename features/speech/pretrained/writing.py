"""What a recogniser heard, as CHAT that a person can correct."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from features.speech.language import known_language, three_letter_code
from features.speech.pretrained.alignment import Word
from features.speech.pretrained.recogniser import Heard
from features.speech.recording import Recording
from features.speech.transcripts.coding import Passage, coded
from features.speech.transcripts.formats.chat import recogniser_comments
from features.speech.transcripts.turns import INTERVIEWER, PARTICIPANT, Span

_PAUSE = 500  # milliseconds; shorter silences are not written
_ENDS = tuple(".?!。？！")


def chat_text(heard: Heard, recogniser: str, recording: Recording, comments: Sequence[str]) -> str:
    """Others' turns in a segmentation are kept as `www`, CHAT's mark for "not transcribed"."""
    language = known_language(heard.language or "en") or heard.language or "en"
    turns = recording.turns if recording.has("turns") else ()
    others = [turn.span for turn in turns if turn.span and not turn.by_participant]
    tiers = [(span, f"*{INTERVIEWER}:\twww . {_bullet(span)}") for span in others]
    for pause, words in _sentences(heard.words, [start for start, _ in others]):
        if tier := _utterance(pause, words, language):
            tiers.append(((words[0].start, words[-1].end), tier))
    roles = {PARTICIPANT: "Participant"} | ({INTERVIEWER: "Investigator"} if others else {})
    code = three_letter_code(language)
    lines = [
        "@UTF8",
        "@Begin",
        f"@Languages:\t{code}",
        "@Participants:\t" + ", ".join(f"{who} {role}" for who, role in roles.items()),
        *(f"@ID:\t{code}|deepsplit|{who}|||||{role}|||" for who, role in roles.items()),
        f"@Media:\t{' '.join(recording.audio.stem.split()) if recording.audio else ''}, audio",
        *recogniser_comments(recogniser, heard.confidence),
        *(f"@Comment:\t{comment}" for comment in comments),
        *(tier for _, tier in sorted(tiers, key=lambda tier: tier[0][0])),
        "@End\n",
    ]
    return "\n".join(lines)


def _sentences(words: list[Word], interruptions: list[int]) -> Iterator[tuple[int, list[Word]]]:
    """Each with the silence before it, unless someone else spoke in that."""
    pause, sentence = 0, words[:1]
    for last, word in pairwise(words):
        is_interrupted = any(last.start <= time < word.start for time in interruptions)
        if is_interrupted or (last.text.endswith(_ENDS) and not last.text.endswith("..")):
            yield pause, sentence
            pause, sentence = 0 if is_interrupted else word.start - last.end, []
        sentence.append(word)
    if sentence:
        yield pause, sentence


def _utterance(pause: int, words: list[Word], language: str) -> str:
    gaps = [pause, *(word.start - last.end for last, word in pairwise(words))]
    # Whisper's dots are a guess at a pause, and the signal has the real ones.
    said = [word.text.replace("...", ",") for word in words[:-1]] + [words[-1].text]
    text = "".join(
        f" ({gap / 1000:.1f}) {piece}" if gap >= _PAUSE else piece
        for gap, piece in zip(gaps, said, strict=True)
    )
    sentences = coded([Passage(PARTICIPANT, None, text)], language)
    timed = [
        f"{bare} {_bullet((word.start, word.end))}"
        for word in words
        if (bare := "".join(word.text.split()).strip(',.?!"…。，？！'))
    ]
    if not sentences or not timed:
        return ""
    main = " ".join(sentence.text for sentence in sentences)
    bullet = _bullet((words[0].start, words[-1].end))
    return f"*{PARTICIPANT}:\t{main} {bullet}\n%wor:\t{' '.join(timed)} ."


def _bullet(span: Span) -> str:
    return f"\x15{span[0]}_{span[1]}\x15"
