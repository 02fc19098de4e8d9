import numpy as np
import pytest

from configs.errors import InputError, InputWarning
from models.divergent.inputs import TrunkInputs
from models.inputs.checks import checked_inputs

BYTES = np.random.default_rng(0).integers(256, size=(5, 8, 9), dtype=np.uint8)
UNIT = BYTES / 255


def read(trained, given):
    return TrunkInputs.learn(trained)[0].encode(checked_inputs(given))["inputs"]


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        (UNIT, BYTES, "Image 0 .* divide them by 255"),
        (BYTES, UNIT, "Image 0 .* multiply them by 255"),
        (BYTES, BYTES > 128, "multiply them by 255"),
        (BYTES, np.concatenate([BYTES, UNIT]), "Image 5 "),
        (UNIT, 2 * UNIT - 1, "Rescale them"),
        (UNIT, UNIT[:, :7], r"trained on images of the shape \(8, 9\). Resize"),
        (UNIT, UNIT.mT, "Resize"),
        (UNIT, np.stack([UNIT] * 3, -1), "Resize"),
        (UNIT, UNIT[0], r"pass X\[None\]"),
        (UNIT, [UNIT[0], UNIT[1, :4]], "differ in size"),
        (UNIT, np.where(np.arange(5)[:, None, None] == 3, np.nan, UNIT), "Image 3 holds NaN"),
    ],
)
def test_images_unlike_the_training_ones_are_refused(trained, given, message):
    with pytest.raises(InputError, match=message):
        read(trained, given)


@pytest.mark.parametrize(
    "given", [BYTES[..., None], BYTES[:, None], BYTES.reshape(5, -1), BYTES.tolist()]
)
def test_the_same_images_in_another_layout_are_read(given):
    np.testing.assert_array_equal(read(BYTES, given), BYTES)


def test_a_black_image_suits_either_range():
    for trained in (BYTES, UNIT):
        assert not read(trained, 0 * BYTES).any()


def test_flattened_bytes_are_refused_and_a_table_that_may_be_pixels_is_warned_of():
    unit, whole = UNIT.reshape(5, -1), BYTES.reshape(5, -1)
    with pytest.raises(InputError, match="divide them by 255"):
        read(unit, whole)
    for trained, given in ((whole, unit), (unit, unit + 9 * np.eye(5, 72))):
        with pytest.warns(InputWarning, match="If these columns are pixels"):
            read(trained, given)


def test_channels_first_is_refused():
    with pytest.raises(InputError, match="channels last"):
        TrunkInputs.learn(np.stack([UNIT] * 3, 1))
