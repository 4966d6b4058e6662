"""The driver's look-ahead, over a backend double that only records its batches."""

from collections import deque

from hypothesis import given
from hypothesis import strategies as st

from edge.runtime.driver import Driver, score_all


class BackendDouble:
    def __init__(self, batch, ahead):
        self.batch, self.ahead, self.batches = batch, ahead, []

    def submit(self, pictures):
        assert 1 <= len(pictures) <= self.batch
        self.batches.append(list(pictures))
        return [lambda fusion, picture=picture: (picture, fusion) for picture in pictures]


@given(st.integers(1, 8), st.integers(1, 40), st.lists(st.none() | st.integers(1, 12)))
def test_each_item_comes_back_in_order_with_its_own_tickets(batch, ahead, arrivals):
    script = deque(size and [(n, k) for k in range(size)] for n, size in enumerate(arrivals))
    items, returned = [item for item in script if item], []

    def take(timeout_s):
        assert timeout_s == (0 if driver.busy else 5), "a picture waited for a batch to fill"
        return script.popleft() if script else None

    driver = Driver(BackendDouble(batch, ahead), take, lambda item: item)
    while script or driver.busy:
        if ready := driver.next(5):
            item, tickets = ready
            assert [ticket("prior") for ticket in tickets] == [(x, "prior") for x in item]
            returned.append(item)
    assert returned == items


def test_what_is_waiting_goes_in_full_batches_and_no_further_ahead_than_asked():
    backend = BackendDouble(batch=4, ahead=8)
    results = score_all(backend, ((n, n) for n in range(14)), "prior")
    assert next(results) == (0, (0, "prior"))
    assert backend.batches == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert [key for key, _ in results] == list(range(1, 14))
    assert backend.batches[2:] == [[8, 9, 10, 11], [12, 13]]
