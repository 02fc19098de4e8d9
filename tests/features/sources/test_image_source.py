import numpy as np
import pandas as pd
import pytest
from PIL import Image

from configs.errors import InputError
from features.measuring import File, measure_table
from features.pretrained import hub
from features.sources import find_kinds, image
from features.sources.image import read_photo

GREYS = np.kron([[0, 90, 255], [200, 255, 40]], np.ones((16, 16))).astype("uint8")


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return Image.fromarray(np.rot90(GREYS).copy()), "jpg", {"exif": exif}


def transparent():
    ink = np.zeros((*GREYS.shape, 4), "uint8")
    ink[..., 3] = 255 - GREYS
    return Image.fromarray(ink), "png", {}


@pytest.mark.parametrize(
    ("picture", "suffix", "options"),
    [
        (Image.fromarray(GREYS), "png", {}),
        (Image.fromarray(GREYS).convert("CMYK"), "jpg", {}),
        (Image.fromarray(GREYS).convert("P"), "gif", {}),
        (Image.fromarray(GREYS.astype("uint16") * 257), "png", {}),
        (Image.fromarray(GREYS.astype("float32") / 255), "tif", {}),
        turned(),
        transparent(),
    ],
)
def test_a_photo_is_read_as_a_person_sees_it(tmp_path, picture, suffix, options):
    picture.save(path := tmp_path / f"photo.{suffix}", **options)
    seen = np.asarray(read_photo(File(path, "")), float)
    assert np.abs(seen - GREYS[..., None]).mean() < 2


def test_what_is_no_photo_or_too_large_is_refused(tmp_path):
    Image.fromarray(GREYS).save(path := tmp_path / "photo.png")
    for content in (b"<html>Not found</html>", path.read_bytes()[:70]):
        with pytest.raises(InputError, match=r"photo.png is no image, or is damaged"):
            read_photo(File(path, "", content))
    Image.new("1", (10_000, 8_001)).save(path)
    with pytest.raises(InputError, match="over 80,000,000 pixels"):
        read_photo(File(path, ""))


def test_photos_without_the_extra_stop_with_the_cure(tmp_path, monkeypatch):
    Image.fromarray(GREYS).save(tmp_path / "a.JPG")
    table = pd.DataFrame({"look": ["a.JPG"]})
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    monkeypatch.setattr(image, "IMAGE_ENCODER", "never/fetched")
    with pytest.raises(InputError, match=r"(?s)'look'.*\[pretrained\].*--ignore"):
        measure_table(table, find_kinds(table, tmp_path), folder=tmp_path)
