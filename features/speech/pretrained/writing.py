"""What a recogniser heard, as CHAT that a person can correct."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from features.speech.language import known_language, three_letter_code
from features.speech.pretrained.alignment import Word
from features.speech.pretrained.recogniser import Heard, Version
from features.speech.transcripts.coding import coded
from features.speech.transcripts.formats.chat import recogniser_comments
from features.speech.transcripts.transcript import SENTENCE_ENDS, Passage
from features.speech.transcripts.turns import INTERVIEWER, PARTICIPANT, Span, Turn

_PAUSE = 500  # milliseconds; shorter silences are not written
_PUNCTUATION = ',"…，' + "".join(SENTENCE_ENDS)
_ROLES = {PARTICIPANT: "Participant", INTERVIEWER: "Investigator"}


def chat_text(
    heard: Mapping[str, Heard],
    recogniser: str,
    media: str,
    comments: Sequence[str],
    turns: Sequence[Turn] = (),
    version: Version = 2,
) -> str:
    """Each speaker's words under their own code.

    Another's turn in which no word was heard is `www`, CHAT's mark for "not transcribed".
    """
    spoken = next((each.language for each in heard.values() if each.language), "en")
    language = known_language(spoken) or spoken
    ends = tuple(".?!。？！") if version == 1 else SENTENCE_ENDS
    timed = [(turn.speaker, turn.span) for turn in turns if turn.span]
    tiers = [
        (span, who, f"*{who}:\twww . {_bullet(span)}")
        for who, span in timed
        if who != PARTICIPANT and not (who in heard and _has_word(heard[who].words, span))
    ]
    for who, each in heard.items():
        interruptions = [span[0] for other, span in timed if other != who]
        for pause, words in _sentences(each.words, interruptions, ends):
            if tier := _utterance(who, pause, words, language):
                tiers.append(((words[0].start, words[-1].end), who, tier))
    tiers.sort(key=lambda tier: tier[0][0])
    roles = {who: _ROLES.get(who, "Other") for who in [PARTICIPANT, *(t[1] for t in tiers)]}
    code = three_letter_code(language)
    lines = [
        "@UTF8",
        "@Begin",
        f"@Languages:\t{code}",
        "@Participants:\t" + ", ".join(f"{who} {role}" for who, role in roles.items()),
        *(f"@ID:\t{code}|deepsplit|{who}|||||{role}|||" for who, role in roles.items()),
        f"@Media:\t{' '.join(media.split())}, audio",
        *recogniser_comments(recogniser, heard[PARTICIPANT].confidence),
        *(f"@Comment:\t{comment}" for comment in comments),
        *(text for *_, text in tiers),
        "@End\n",
    ]
    return "\n".join(lines)


def _has_word(words: list[Word], span: Span) -> bool:
    return any(word.start < span[1] and word.end > span[0] for word in words)


def _sentences(
    words: list[Word], interruptions: list[int], ends: tuple[str, ...]
) -> Iterator[tuple[int, list[Word]]]:
    """Each with the silence before it, unless someone else spoke in that."""
    pause, sentence = 0, words[:1]
    for last, word in pairwise(words):
        is_interrupted = any(last.start <= time < word.start for time in interruptions)
        if is_interrupted or (last.text.endswith(ends) and not last.text.endswith("..")):
            yield pause, sentence
            pause, sentence = 0 if is_interrupted else word.start - last.end, []
        sentence.append(word)
    if sentence:
        yield pause, sentence


def _utterance(speaker: str, pause: int, words: list[Word], language: str) -> str:
    gaps = [pause, *(word.start - last.end for last, word in pairwise(words))]
    # Whisper's dots are a guess at a pause, and the signal has the real ones.
    said = [word.text.replace("...", ",") for word in words[:-1]] + [words[-1].text]
    text = "".join(
        f" ({gap / 1000:.1f}) {piece}" if gap >= _PAUSE else piece
        for gap, piece in zip(gaps, said, strict=True)
    )
    sentences = coded([Passage(speaker, None, text)], language)
    timed = [
        f"{bare} {_bullet((word.start, word.end))}"
        for word in words
        if (bare := "".join(word.text.split()).strip(_PUNCTUATION))
    ]
    if not sentences or not timed:
        return ""
    main = " ".join(sentence.text for sentence in sentences)
    bullet = _bullet((words[0].start, words[-1].end))
    return f"*{speaker}:\t{main} {bullet}\n%wor:\t{' '.join(timed)} ."


def _bullet(span: Span) -> str:
    return f"\x15{span[0]}_{span[1]}\x15"
