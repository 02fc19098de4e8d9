"""What depends on the language: its code, where words end, fillers, and word frequencies."""

import logging
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import langcodes
import numpy as np

from configs.errors import InputError, suggestion

NAMES = {
    "ar": "Arabic", "bg": "Bulgarian", "bn": "Bengali", "ca": "Catalan", "cs": "Czech",
    "da": "Danish", "de": "German", "el": "Greek", "en": "English", "es": "Spanish",
    "fa": "Persian", "fi": "Finnish", "fil": "Filipino", "fr": "French", "he": "Hebrew",
    "hi": "Hindi", "hu": "Hungarian", "id": "Indonesian", "is": "Icelandic", "it": "Italian",
    "ja": "Japanese", "ko": "Korean", "lt": "Lithuanian", "lv": "Latvian", "mk": "Macedonian",
    "ms": "Malay", "nb": "Norwegian", "nl": "Dutch", "pl": "Polish", "pt": "Portuguese",
    "ro": "Romanian", "ru": "Russian", "sh": "Serbo-Croatian", "sk": "Slovak", "sl": "Slovenian",
    "sv": "Swedish", "ta": "Tamil", "tr": "Turkish", "uk": "Ukrainian", "ur": "Urdu",
    "vi": "Vietnamese", "zh": "Chinese",
}  # fmt: skip
"""The languages that wordfreq has frequencies for."""
UNSPACED = ("zh", "ja")
UNKNOWN = "und"

_EVERYONES_FILLERS = "uh uhm uhh umm ehm erm hm hmm mhm mm mmm"
# Each is a filler only where it is no word: "um" is Portuguese for "a", and "er" German for "he".
_FILLERS = {
    "en": "um er ah eh",
    "ca": "eh",
    "cs": "eee éé",
    "da": "øh øhm æh",
    "de": "äh ähm öh öhm",
    "el": "εε εεε εμ χμ",
    "es": "eh em",
    "fi": "öö ää",
    "fr": "euh heu hum",
    "he": "אה אמ",
    "hu": "öö ööö",
    "it": "eh",
    "ja": "えー えーと えっと ええと あのー うーん",
    "ko": "음",
    "nb": "eh øh",
    "nl": "eh euh",
    "pl": "yyy eee",
    "pt": "ahn ãh ah eh éh hã hum",
    "ru": "э ээ эээ эм мм",
    "sv": "eh öh öhm",
    "tr": "ııı eee",
    "uk": "е ее ем мм",
    "zh": "嗯 呃",
}
_SPACE_IN_UNSPACED = re.compile(r"(?<=[\u3040-\u9fff])\s+(?=[\u3040-\u9fff])")
_UNSPACED_SCRIPT = re.compile(r"[\u3040-\u9fff]")
FEWEST_TO_JUDGE = 30  # words
_STRANGE = 1.0  # in Zipf units: words ten times rarer than the language's usual
_CLEARLY_COMMONER = 0.7  # in Zipf units
_RARER_THAN_LISTED = 1e-7
_MOST = 0.5  # of the words
_SEGMENTING = threading.Lock()  # MeCab has one tagger for the whole process


@dataclass(frozen=True)
class LanguageChoice:
    """What the user named, else what a transcript's header says, else the `usual` one."""

    named: str | None = None
    usual: str = "en"

    def given(self, header: str = "") -> str:
        """A header's language stands even if wordfreq lacks it: its words can still be counted."""
        stated = re.split(r"[\s,]+", header.strip())[0].lower()
        if self.named or not langcodes.tag_is_valid(known_language(stated) or stated or "?"):
            return self.named or self.usual
        return known_language(stated) or stated


@cache
def known_language(name: str) -> str | None:
    """wordfreq's code for "pt", "por", "pt-BR" or "Portuguese"."""
    by_name = {english.casefold(): code for code, english in NAMES.items()}
    if name.strip().casefold() in by_name:
        return by_name[name.strip().casefold()]
    if not langcodes.tag_is_valid(name.strip()):
        return None
    plain = langcodes.Language.get(name.strip()).language or "und"
    return langcodes.closest_supported_match(plain, list(NAMES), 10) if plain != "und" else None


def checked_language(name: str | None) -> str | None:
    if name is None or (code := known_language(name)):
        return name and code
    hint = suggestion(name, NAMES.values())
    hint = hint if hint.startswith("Did") else f"Choose from {', '.join(NAMES)}."
    raise InputError(f"There are no word frequencies for the language {name!r}. {hint}")


def three_letter_code(language: str) -> str:
    """As CHAT's headers have it."""
    return langcodes.Language.get(language, normalize=False).to_alpha3()


def split_words(text: str, language: str) -> list[str]:
    """In lower case. Spaces that a transcriber put into Chinese or Japanese make no difference."""
    import wordfreq

    logging.getLogger("jieba").disabled = True  # it announces its dictionary
    text = _SPACE_IN_UNSPACED.sub("", text) if language in UNSPACED else text
    with _SEGMENTING:
        return wordfreq.tokenize(text.replace("’", "'"), language)


@cache
def fillers(language: str) -> frozenset[str]:
    return frozenset([*_EVERYONES_FILLERS.split(), *own_fillers(language)])


def own_fillers(language: str) -> list[str]:
    return _FILLERS.get(language, "").split()


def zipf(words: Sequence[str], language: str) -> np.ndarray:
    """Each word's log10 count in a billion words; 0 if unknown, and NaN if the language is."""
    import wordfreq

    if language not in NAMES:
        return np.full(len(words), np.nan)
    known = {word: wordfreq.zipf_frequency(word, language) for word in set(words)}
    return np.array([known[word] for word in words])


def _looks_like(words: Sequence[str], language: str) -> bool:
    if len(words) < FEWEST_TO_JUDGE or language not in NAMES:
        return True
    return bool(zipf(words, language).mean() > _usual_zipf(language) - _STRANGE)


def evident_language(words: Sequence[str], assumed: str) -> str:
    """The `assumed` one, unless the words do not look like it and most belong to another."""
    text = "".join(words)
    is_unspaced = len(_UNSPACED_SCRIPT.findall(text)) > _MOST * len(text)
    if is_unspaced and assumed in NAMES and assumed not in UNSPACED:  # the "words" are clauses
        return max(UNSPACED, key=lambda code: _commonness(split_words(text, code), code))
    if is_unspaced or _looks_like(words, assumed):
        return assumed
    best = max(NAMES, key=lambda code: _commonness(words, code))
    is_clear = _commonness(words, best) > _commonness(words, assumed) + _CLEARLY_COMMONER
    return best if is_clear and _known_share(words, best) > _MOST else assumed


def is_unknown_to(words: Sequence[str], language: str) -> bool:
    """Whether its frequencies would be nonsense for these words, since it lacks most of them."""
    if language in UNSPACED or _looks_like(words, language):
        return False
    return _known_share(words, language) < _MOST


def _commonness(words: Sequence[str], language: str) -> float:
    frequencies = _common_words(language)
    return float(np.mean([np.log10(frequencies.get(word, _RARER_THAN_LISTED)) for word in words]))


def _known_share(words: Sequence[str], language: str) -> float:
    frequencies = _common_words(language)
    return float(np.mean([word in frequencies for word in words]))


def _common_words(language: str) -> dict[str, float]:
    """Those that occur once in a million words or more, with their frequencies."""
    import wordfreq

    return wordfreq.get_frequency_dict(language, "small")


@cache
def _usual_zipf(language: str) -> float:
    """The mean Zipf frequency of running text."""
    shares = np.fromiter(_common_words(language).values(), float)
    return float(np.average(np.log10(shares) + 9, weights=shares))
