"""Measures many recordings: each is checked, looked up in the cache, and else given to a worker."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from configs.errors import InputError
from features.files import digest, explain
from features.speech.audio.cache import FeatureCache
from features.speech.audio.measuring import Job, Measurement, measure
from features.speech.findings import Findings

_BATCH_BYTES = 256 * 2**20


def _in_turn(function: Callable, jobs: Sequence[Job]) -> Iterable[tuple[int, object]]:
    return enumerate(map(function, jobs))


@dataclass(frozen=True)
class Workers:
    """`map` yields (position, result) in any order. `remote` workers cannot open our files."""

    map: Callable[[Callable, Sequence[Job]], Iterable] = _in_turn
    remote: bool = False


@dataclass(frozen=True)
class Survey:
    """By recording. One whose audio is bad is absent."""

    measured: dict[str, dict[str, Measurement]]
    from_cache: int


def content_digest(path: Path) -> str:
    try:
        return digest(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {explain(error)}") from error


def survey(
    jobs: Mapping[str, Job],
    digests: Mapping[str, str],
    cache: FeatureCache,
    workers: Workers,
    findings: Findings,
) -> Survey:
    """Each result is cached as it arrives, so that an interruption or a bad file loses none."""
    measured = {name: cache.read(digests[name], job) for name, job in jobs.items()}
    pending = {
        name: replace(job, spans=wanted)
        for name, job in jobs.items()
        if (wanted := {key: spans for key, spans in job.spans.items() if key not in measured[name]})
    }
    faults = {}
    for batch in _with_content(pending) if workers.remote else [pending]:
        names = list(batch)
        for position, result in workers.map(measure, list(batch.values())) if batch else ():
            name = names[position]
            if isinstance(result, InputError):
                faults[name] = str(result)
            elif content_digest(audio := jobs[name].audio) != digests[name]:
                faults[name] = f"{audio} changed while it was read. Run again once it is complete."
            else:
                cache.write(digests[name], jobs[name], result)
                measured[name] |= result
    for name in filter(faults.__contains__, jobs):
        findings.bad_file(name, faults[name])
        del measured[name]
    return Survey(measured, from_cache=len(jobs) - len(pending))


def _with_content(jobs: Mapping[str, Job]) -> Iterator[dict[str, Job]]:
    """The jobs with their audio in them, a bounded amount at a time."""
    batch, size = {}, 0
    for name, job in jobs.items():
        content = job.audio.read_bytes()
        batch[name] = replace(job, content=content)
        if (size := size + len(content)) > _BATCH_BYTES:
            yield batch
            batch, size = {}, 0
    yield batch
