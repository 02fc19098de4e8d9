"""Every source's measurement of every recording: from the cache, on a worker, or else here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from configs.errors import InputError
from features.cache import FeatureCache
from features.problems import Problems
from features.speech.recording import Recording
from features.speech.source import SpeechSource, measurement
from features.workers import Workers

Values = dict[str, Any]
"""One recording's measurements by source. Some hold words, so they never leave the machine."""


@dataclass
class Measurer:
    cache: FeatureCache = field(default_factory=FeatureCache)
    workers: Workers = field(default_factory=Workers)
    from_cache: int = 0
    """How many recordings the last call had no need to open."""

    def measure(
        self, recordings: Sequence[Recording], sources: Sequence[SpeechSource], problems: Problems
    ) -> list[Values]:
        """A recording whose audio turns out to be bad is measured without it."""
        heard = [source for source in sources if source.needs == ("audio",)]
        results: list[Values] = [{} for _ in recordings]
        usable = list(recordings)
        for row, found in self.in_audio(recordings, heard, "Measuring audio"):
            if isinstance(found, InputError):
                problems.bad_file(usable[row].id, str(found), usable[row].audio)
                usable[row] = usable[row].without_audio()
            else:
                results[row] = found
        for source in (source for source in sources if source not in heard):
            for each, values in zip(usable, results, strict=True):
                is_cached, values[source.name] = self.cache.read(source, each)
                if not is_cached:
                    with problems.collecting(each.id):
                        values[source.name] = measurement(source, each)
                        self.cache.write(source, each, values[source.name])
        return results

    def in_audio(
        self, recordings: Sequence[Recording], sources: Sequence[SpeechSource], label: str
    ) -> Iterator[tuple[int, Values | InputError]]:
        """The position of each recording that has audio, with its values or its fault.

        Each result is cached as it arrives, so that an interruption or a bad file loses none.
        """
        self.from_cache, jobs, waiting = 0, [], {}
        for row, each in enumerate(recordings if sources else ()):
            if not each.audio:
                continue
            kept = {source.name: self.cache.read(source, each) for source in sources}
            values = {name: value for name, (is_cached, value) in kept.items() if is_cached}
            if wanted := [source for source in sources if source.name not in values]:
                jobs.append((each, wanted))
                waiting[id(wanted)] = row, values
            else:
                self.from_cache += 1
                yield row, values
        for (each, wanted), found in self.workers.run(_measure_audio, jobs, label):
            row, values = waiting[id(wanted)]
            for source in () if isinstance(found, InputError) else wanted:
                self.cache.write(source, each, found[source.name])
            yield row, found if isinstance(found, InputError) else values | found


def _measure_audio(recording: Recording, sources: Sequence[SpeechSource]) -> Values:
    if len(sources) > 1:
        recording = replace(recording, decoded=recording.sound)
    return {source.name: measurement(source, recording) for source in sources}
