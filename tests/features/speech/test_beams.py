import numpy as np
import pytest

from features.speech.pretrained.beams import beam_search, loop_size

END = 19


def search(chances_after, limit=50):
    def next_logits(going):
        chances = np.full((len(going), END + 1), 1e-9)
        for row, each in zip(chances, going, strict=True):
            for token, chance in chances_after(each.tokens).items():
                row[token] = chance
        return np.log(chances)

    return beam_search(next_logits, END, limit)


def test_a_weaker_start_wins_if_it_goes_on_better():
    table = {(): {1: 0.6, 2: 0.4}, (1,): {3: 0.4, 4: 0.3, 5: 0.3}, (2,): {6: 1}}
    best = search(lambda tokens: table.get(tokens, {END: 1} if len(tokens) > 1 else {0: 1}))
    assert best.tokens == (2, 6)
    assert best.beams == (0, 1, 0)
    np.testing.assert_allclose(np.exp(best.chances), [0.4, 1, 1], atol=1e-6)


def test_a_loop_is_marked_and_what_follows_it_is_heard():
    def chances_after(tokens):
        return {END: 1} if 2 in tokens else {1: 1, 2: 1e-6} if len(tokens) > 11 else {1: 1}

    best = search(lambda tokens: chances_after(tokens) | ({} if 2 in tokens else {END: 1e-30}))
    assert np.delete(best.tokens, best.looped).tolist() == [1, 2]


def test_it_stops_at_the_limit():
    assert search(lambda tokens: {len(tokens): 1, END: 1e-30}, limit=4).tokens == (0, 1, 2, 3)


@pytest.mark.parametrize(
    ("tokens", "size"),
    [([9, 1, 1, 1], 0), ([9] + [1] * 12, 1), ([1, 2, 3] * 3, 0), ([9] + [1, 2, 3] * 4, 3), ([], 0)],
)
def test_a_loop_is_more_repeats_than_people_make(tokens, size):
    assert loop_size(tokens) == size
