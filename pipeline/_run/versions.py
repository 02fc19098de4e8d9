"""What decides a result besides the data: our own code, and the libraries' versions."""

import hashlib
import platform
import re
from functools import cache
from importlib import metadata
from pathlib import Path

LIBRARIES = (
    "deepsplit",
    "tensorflow",
    "keras",
    "tensorflow-probability",
    "ai-edge-litert",
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "librosa",
    "opensmile",
)
"""Those that a methods paragraph may name."""

_PACKAGES = ("configs", "deepsplit", "evaluation", "features", "models", "pipeline")
_INDIRECT = ("ml-dtypes", "numba", "regex", "soxr", "tokenizers")
_NOT_DECIDING = {"filelock", "jinja2", "matplotlib", "pip", "pooch", "rich", "setuptools"}
_REQUIREMENT = re.compile(r"""([\w.-]+)[^;]*(; *extra == ["']pretrained["'])?""")
_ABSENT = "not installed"


def installed_version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return _ABSENT


@cache
def library_versions() -> dict[str, str]:
    """Of every installed library that can change a number, found from what deepsplit requires."""
    is_installed = installed_version("deepsplit") != _ABSENT
    required = map(_REQUIREMENT.fullmatch, (is_installed and metadata.requires("deepsplit")) or ())
    names = {*LIBRARIES, *_INDIRECT, *(found[1].casefold() for found in required if found)}
    versions = {name: installed_version(name) for name in sorted(names - _NOT_DECIDING)}
    known = {name: version for name, version in versions.items() if version != _ABSENT}
    return {"python": platform.python_version()} | known


@cache
def installation() -> dict[str, str]:
    """The same, with a digest of all our own files for our version."""
    digest, root = hashlib.sha256(), Path(__file__).parents[2]
    paths = [path for package in _PACKAGES for path in (root / package).rglob("*.*")]
    for path in sorted(paths, key=Path.as_posix):
        if path.suffix in (".py", ".yaml", ".json", ".npz", ".txt"):
            digest.update(path.relative_to(root).as_posix().encode())
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    python = ".".join(platform.python_version_tuple()[:2])
    return library_versions() | {"python": python, "deepsplit": digest.hexdigest()[:16]}


def code_fingerprint() -> str:
    return hashlib.sha256(repr(installation()).encode()).hexdigest()
