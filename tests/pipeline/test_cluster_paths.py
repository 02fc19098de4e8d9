import pickle
from pathlib import Path, PureWindowsPath

from pipeline._run.cluster import _pack


def test_a_path_arrives_as_the_receivers_own_kind():
    packed = _pack({"audio": PureWindowsPath(r"study\audio\S001.wav"), "task": lambda: 1})
    assert b"WindowsPath" not in packed
    assert pickle.loads(packed)["audio"] == Path("study/audio/S001.wav")
