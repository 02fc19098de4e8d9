import pytest

from configs.errors import InputError
from features.speech.transcripts.segmentation import read_segmentation, rttm_text
from features.speech.transcripts.turns import Turn

TURNS = (Turn("FIRST", (250, 1500)), Turn("SECOND", (1400, 4005)))
RTTM = (
    ";; made by a diariser\nSPKR-INFO v_1 1 <NA> <NA> <NA> unknown first <NA> <NA>\n\n"
    "SPEAKER\tv_1\t1\t1.4\t2.605\t<NA>\t<NA>\tsecond\t0.9\n"
    "SPEAKER v_1 1   0.25   1.25 <NA> <NA> first <NA> <NA>\n"
)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "all.rttm").write_text(text)
        return read_segmentation(tmp_path / "all.rttm", **options)

    return read


def test_rttm_is_read_in_order_and_comes_back_as_written(read):
    assert read(RTTM) == read(rttm_text("v 1", TURNS)) == TURNS
    assert [turn.speaker for turn in read(RTTM, participant="Second")] == ["FIRST", "PAR"]


def test_of_several_recordings_only_the_named_one_is_read(read):
    both = rttm_text("v 2", TURNS[:1]) + RTTM
    assert read(both, recording="v 1") == TURNS
    with pytest.raises(InputError, match="several recordings, and none is 'v3'"):
        read(both, recording="v3")


@pytest.mark.parametrize("line", ["SPEAKER v 1 2 -1 <NA> <NA> a", "SPEAKER v 1 2", "0.5 2.0 a"])
def test_a_line_that_is_not_rttm_is_named(read, line):
    with pytest.raises(InputError, match=r"all\.rttm, line 6 is not RTTM"):
        read(RTTM + line)
