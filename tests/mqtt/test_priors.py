import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.mqtt.priors import UnusablePriorError, decode, encode, pool


def message(shares, version=1, labels="digest"):
    return json.dumps({"version": version, "labels": labels, "shares": shares}).encode()


@given(st.integers(2, 600), st.sampled_from([0.01, 1, 100]), st.integers(0, 1000))
def test_a_prior_comes_back_as_it_was_sent(classes, concentration, seed):
    prior = np.random.default_rng(seed).dirichlet(np.full(classes, concentration))
    back = decode(encode(prior, "digest").encode(), "digest", classes)
    assert back.sum() == pytest.approx(1)
    common = np.argsort(-prior)[:500]
    np.testing.assert_allclose(back[common], prior[common], rtol=2e-3, atol=1e-30)


def test_ten_thousand_classes_take_under_ten_kilobytes():
    prior = np.random.default_rng(0).permutation(1 / np.arange(1, 10_001))
    prior /= prior.sum()
    payload = encode(prior, "digest").encode()
    assert len(payload) < 10_000
    back = decode(payload, "digest", 10_000)
    assert back.argmax() == prior.argmax()
    assert back.min() == pytest.approx(np.sort(prior)[:-500].mean(), rel=1e-2)


@pytest.mark.parametrize(
    ("payload", "kind"),
    [
        (b"\xff\xfe", "invalid"),
        (b"[" * 50_000, "invalid"),
        (b"[1]", "invalid"),
        (message([]), "invalid"),
        (message([[0, float("nan")]]), "invalid"),
        (message([[0, -0.1]]), "invalid"),
        (message([[0, "0.5"]]), "invalid"),
        (message([[-1, 0.5]]), "invalid"),
        (message([[3, 0.5]]), "invalid"),
        (message([[10**30, 0.5]]), "invalid"),
        (message([[0, 0.2], [0, 0.2]]), "invalid"),
        (message([[0, 0.9], [1, 0.9]]), "invalid"),
        (message([[0, 0], [1, 0], [2, 0]]), "invalid"),
        (message([[0, 1]], labels="other"), "for other labels"),
        (message("anything", version=2), "of a newer version"),
        (message([[0, 1]]) + b" " * 70_000, "oversized"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_an_unusable_message_is_named(payload, kind):
    with pytest.raises(UnusablePriorError, match=f"^{kind}$"):
        decode(payload, "digest", 3)


@pytest.mark.parametrize(("sound", "wild"), [(2, 1), (9, 1), (90, 10)])
def test_wild_devices_add_nothing_to_their_class(sound, wild):
    pooled = pool([np.array([0.7, 0.3, 0, 0])] * sound + [np.array([0, 0, 1.0, 0])] * wild)
    assert pooled[2] == pooled[3] > 0
    np.testing.assert_allclose(pooled[:2], [0.7, 0.3], atol=0.02)


def test_a_class_that_a_few_sites_see_is_kept():
    pooled = pool([np.array([1.0, 0, 0])] * 7 + [np.array([0.5, 0.5, 0])] * 3)
    assert pooled[1] == pytest.approx(0.15, abs=0.01)


def test_devices_that_agree_on_nothing_give_a_flat_prior():
    np.testing.assert_allclose(pool(list(np.eye(4))), 0.25)
