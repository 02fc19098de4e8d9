"""Free text, as TF-IDF of its words and of pieces of words, in any script."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import regex

from features.layout import FEWEST_PEOPLE
from features.source import Source

_MOST_TERMS = 50_000  # of words, and of pieces
_PIECE_LENGTHS = (3, 4, 5)
_LONGEST_WORD = 1_000  # characters; Thai and Khmer write a whole clause as one
_AT_ONCE = 5_000

# Chinese and Japanese have no spaces, so each character is a word, and word pairs do the rest.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_TOKEN = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}\p{{N}}']--{_UNSPACED}]+|\S")

# A word for each run of letters, or for every two or five characters of a script without spaces.
_WORD = regex.compile(
    rf"{_UNSPACED}{{1,2}}|[\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}]{{1,5}}"
    r"|(?<![^\s\p{Ps}\p{Pi}\"，。、])\p{L}[\p{L}\p{M}'’]*(?![\w@/\\])"
)
_PERSONAL_COLUMN = regex.compile(
    r"(?i)(?<!(product|item|book|job)[\W_]?)(name|nombre|nome?)s?(?![a-z])|(^|[\W_])id$"
    r"|addr|adres|street|direcci|姓名|氏名|名前|地址|住所|имя|фио|адрес"
)
_HEADING = regex.compile(
    "(?i)title|headline|summary|description"
)  # often in capitals, as names are
_STREET = regex.compile(
    r"(?i)\b(st|street|rd|road|ave|avenue|lane|ln|drive|dr|blvd|way|court|close|place|apt|flat"
    r"|suite|rue|calle|rua|via|ул)\b|(stra(ss|ß)e|str|weg|straat|gatan)\b|[路街号丁]"
)
_PARTICLES = regex.compile("al|bin|d[aeiu]|del|della|de[nr]|dos|el|l[ae]|v[ao]n|y")


class Text(NamedTuple):
    words: str
    embedding: np.ndarray | None


class TextSource(Source):
    """Columns of free text, read as one. Only n-grams that five training people share are kept.

    Args:
        columns: The columns of text.
        model: A Hugging Face id or a folder: a sentence encoder, whose embedding joins the n-grams.
    """

    kind = "text"
    description = "Free text: its words, pairs of words, and pieces of three to five characters."
    options = ("model",)
    is_wide = True

    words_: list[str]
    pieces_: list[str]
    idf_: np.ndarray  # of the words, then the pieces, then any term that is not kept

    def __init__(self, columns: str | Sequence[Any] = (), model: str | None = None) -> None:
        super().__init__(columns)
        self.model = model

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        return 64 if self.model else _AT_ONCE

    @classmethod
    def recognises(cls, cells: pd.Series, folder: Path) -> bool:
        """Varied phrases of three words or so, which are not names or addresses."""
        texts = [text[:1_000] for text in cells.unique()]
        if len(texts) < max(10, len(cells) / 100):
            return False
        words = [_WORD.findall(text) for text in texts]
        length = np.mean(list(map(len, words)))
        if length < 2.5 or length < 0.6 * np.mean([len(text.split()) for text in texts]):
            return False
        if length > 12:
            return True
        cased = [w for w in chain(*words) if w.lower() != w.upper() and not _PARTICLES.fullmatch(w)]
        is_capitalised = len(cased) > len(texts) and np.mean([w[0].isupper() for w in cased]) > 0.85
        numbered = np.mean([bool(regex.search(r"\d", text)) for text in texts])
        on_street = np.mean([bool(_STREET.search(text)) for text in texts])
        is_address = numbered > 0.8 and (is_capitalised or on_street > 0.6)
        is_name = is_capitalised and length < 4.5 and not _HEADING.search(str(cells.name))
        return not (is_name or is_address or _PERSONAL_COLUMN.search(str(cells.name)))

    def prepare(self, rows: Sequence[Any]) -> None:
        if self.model:
            from features.pretrained.text_encoder import text_checkpoint, text_encoder

            self.model = text_checkpoint(str(self.model)).pinned
            text_encoder(self.model)

    def made_with(self) -> Mapping[str, str]:
        return {"text model": str(self.model)} if self.model else {}

    def measure(self, row: Mapping[str, Any]) -> Text:
        return self.measure_batch([row])[0]

    def measure_batch(self, rows: Sequence[Mapping[str, Any]]) -> list[Text]:
        texts = ["\n".join(str(c) for c in row.values() if c is not None) for row in rows]
        if not self.model:
            return [Text(text, None) for text in texts]
        from features.pretrained.text_encoder import text_encoder

        embeddings = text_encoder(self.model).encode(texts)
        embeddings /= np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), 1e-12)
        return list(map(Text, texts, embeddings))

    def fit(self, measured: Sequence[Text], y: np.ndarray | None, groups: np.ndarray) -> None:
        said: dict[Any, list[str]] = {}
        for text, person in zip(measured, groups, strict=True):
            said.setdefault(person, []).append(text.words)
        sharers: tuple[Counter[str], Counter[str]] = (Counter(), Counter())
        for texts in _chunks(["\n".join(texts) for texts in said.values()]):
            for people, (terms, counts) in zip(sharers, _count_terms(texts), strict=True):
                found = np.bincount(counts.indices, minlength=len(terms)).tolist()
                people.update(dict(zip(terms, found, strict=True)))
        words, pieces = map(_shared_terms, sharers)
        self.words_, self.pieces_ = list(words), list(pieces)
        shared = np.array([*words.values(), *pieces.values(), FEWEST_PEOPLE - 1])
        self.idf_ = (1 + np.log((1 + len(said)) / (1 + shared))).clip(1).astype("float32")
        self._barely_shared = shared == FEWEST_PEOPLE
        vars(self).pop("_places", None)

    def fit_transform(self, measured: Sequence[Text], y: Any, groups: np.ndarray) -> Any:
        """A text keeps the terms that five others share, as a new one does."""
        self.fit(measured, y, groups)
        features = self.transform(measured)
        dropped = np.zeros(features.shape[1], bool)
        dropped[: len(self.idf_)] = self._barely_shared
        features.data[dropped[features.indices]] = 0
        return features

    def transform(self, measured: Sequence[Text]) -> Any:
        """Sparse: a column for each word and piece, an empty one, and then any embedding."""
        from scipy import sparse

        parts = []
        for some in _chunks(measured):
            counted = _count_terms([text.words for text in some])
            words, pieces = (
                self._weighed(*c, p) for c, p in zip(counted, self._places, strict=True)
            )
            parts.append(words + pieces)
            if self.model:
                embeddings = sparse.csr_array(np.array([text.embedding for text in some], "f4"))
                parts[-1] = sparse.hstack([parts[-1], embeddings], format="csr")
        return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")

    def _weighed(self, terms: list[str], counts: Any, places: Mapping[str, int]) -> Any:
        """Unknown terms count towards a text's length, so that a foreign one comes out short."""
        unknown = len(self.idf_) - 1
        columns = np.array([places.get(term, unknown) for term in terms], "int32")[counts.indices]
        values = (1 + np.log(counts.data)) * self.idf_[columns]
        shape = (counts.shape[0], len(self.idf_))
        weighed = type(counts)((values, columns, counts.indptr), shape=shape)
        rows = np.repeat(np.arange(shape[0]), np.diff(counts.indptr))
        weighed.data /= np.sqrt(np.bincount(rows, values**2))[rows].astype("float32")
        weighed.data[columns == unknown] = 0
        weighed.eliminate_zeros()
        return weighed

    @cached_property
    def _places(self) -> tuple[dict[str, int], dict[str, int]]:
        words = {word: place for place, word in enumerate(self.words_)}
        return words, {piece: place for place, piece in enumerate(self.pieces_, len(words))}


def _chunks(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + _AT_ONCE] for start in range(0, len(items), _AT_ONCE))


def _shared_terms(people: Counter[str]) -> dict[str, int]:
    shared = sorted((-count, term) for term, count in people.items() if count >= FEWEST_PEOPLE)
    return {term: -count for count, term in shared[:_MOST_TERMS]}


def _count_terms(texts: Sequence[str]) -> list[tuple[list[str], Any]]:
    """For words and pairs, and for pieces: the terms, and their sparse counts in each text."""
    from scipy import sparse

    plain = (unicodedata.normalize("NFKC", text).casefold().replace("’", "'") for text in texts)
    tokens = [_TOKEN.findall(text) for text in plain]
    phrases, phrase_counts = _count([[*t, *map(" ".join, pairwise(t))] for t in tokens])
    # A piece belongs to a word, so each distinct word is cut up once, however often it is used.
    pieces, in_phrases = _count([[] if " " in phrase else _pieces(phrase) for phrase in phrases])
    return [(phrases, phrase_counts), (pieces, sparse.csr_array(phrase_counts @ in_phrases))]


def _pieces(word: str) -> list[str]:
    padded = f" {word[:_LONGEST_WORD]} " if len(word) > 1 else ""
    return [padded[i : i + n] for n in _PIECE_LENGTHS for i in range(len(padded) - n + 1)]


def _count(lists: list[list[str]]) -> tuple[list[str], Any]:
    from scipy import sparse

    codes, terms = pd.factorize(np.array(list(chain.from_iterable(lists)), object))
    ends = np.cumsum([0, *map(len, lists)], dtype="int32")
    cells = (np.ones(len(codes), "float32"), codes.astype("int32"), ends)
    counts = sparse.csr_array(cells, shape=(len(lists), len(terms)))
    counts.sum_duplicates()
    return terms.tolist(), counts
