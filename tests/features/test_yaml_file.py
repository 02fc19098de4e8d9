from pathlib import Path

import pytest

from configs.errors import InputError
from features.yaml_file import compose


def nested(item):
    levels = (f"a{n + 1}: &a{n + 1} " + item.format(", ".join([f"*a{n}"] * 9)) for n in range(12))
    return "a0: &a0 {x: 1}\n" + "\n".join(levels)


@pytest.mark.parametrize("text", [nested("[{}]"), nested("{{<<: [{}]}}"), "a: &a [*a]"])
def test_aliases_that_multiply_are_refused(text):
    with pytest.raises(InputError, match=r"c\.yaml: its aliases"):
        compose(text, Path("c.yaml"), "")


def test_ordinary_aliases_work():
    root = compose("a: &both [x, y]\nb: *both", Path("c.yaml"), "")
    assert [item.value for item in root.value[1][1].value] == ["x", "y"]
