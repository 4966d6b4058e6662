"""A first few lessons on a new class must leave the other classes alone."""

import numpy as np
import pytest

from edge import Decider
from edge.core.records import unit
from edge.decide import likeness
from edge.decide.background import Pictures
from edge.decide.examples import Examples
from edge.decide.learner import Learner

PRODUCTS, FEATURES = 30, 96
NAMES = [f"product {n}" for n in range(PRODUCTS)]


class Shop:
    """Embeddings as a real backbone gives them: much alike, and varying most with the light."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self._common = 2 * unit(self.rng.normal(size=FEATURES))
        self._light = unit(self.rng.normal(size=(3, FEATURES)))
        self._centres = unit(self.rng.normal(size=(PRODUCTS + 1, FEATURES)))

    def picture(self, product):
        noise = 0.06 * self.rng.normal(size=FEATURES) + 0.5 * self.rng.normal(size=3) @ self._light
        logits = 7 * np.eye(PRODUCTS)[product % PRODUCTS] + self.rng.normal(size=PRODUCTS)
        return logits, self._common + self._centres[product] + noise

    def examples(self):
        classes = np.repeat(np.arange(PRODUCTS), 8)
        return Examples.of(np.array([self.picture(k)[1] for k in classes]), classes)


def only_means(examples):
    """As a model folder of format 2 holds them."""
    arrays = {key: examples.to_arrays()[key] for key in ("example_means", "example_moments")}
    return Examples.from_arrays(arrays | {"photos_per_class": np.ones(PRODUCTS)})


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("kept", "most"), [(lambda x: x, 0.03), (only_means, 0.03), (lambda x: None, 0.1)]
)
def test_three_lessons_find_a_new_product_and_take_few_others(seed, kept, most):
    shop = Shop(seed)
    decider = Decider(NAMES, learner=Learner(NAMES, None, kept(shop.examples())))
    for decision in [decider.step(*shop.picture(PRODUCTS)) for _ in range(3)]:
        decider.teach(decision, "new")
    products = shop.rng.permutation([*range(PRODUCTS)] * 4 + [PRODUCTS] * 12)
    is_new = np.array([decider.step(*shop.picture(k)).label == "new" for k in products])
    assert is_new[products < PRODUCTS].mean() <= most
    assert is_new[products == PRODUCTS].mean() >= 0.7


@pytest.mark.parametrize("labels", [[], NAMES])
def test_a_few_named_foxes_do_not_turn_a_card_into_foxes(labels):
    shop, decider = Shop(0), Decider(labels)
    kinds = np.tile([PRODUCTS, 1, 2, 3], 20)
    pictures = [shop.picture(kind) for kind in kinds]
    card = [decider.step(logits[: len(labels)], embedding) for logits, embedding in pictures]
    for fox in card[:12:4]:
        decider.teach(fox, "fox")
        is_fox = np.array([decider.reconsider(x.observation).label == "fox" for x in card])
        assert is_fox[kinds != PRODUCTS].mean() <= 0.05
    assert is_fox[kinds == PRODUCTS].mean() > 0.5
    later = decider.step(pictures[1][0][: len(labels)], pictures[1][1])
    assert later.label != "fox"


@pytest.mark.parametrize("labels", [[], NAMES])
def test_naming_class_by_class_teaches_the_same_as_naming_in_order(labels):
    def scores(order):
        shop, decider = Shop(0), Decider(labels, method="none")
        kinds = shop.rng.integers(3, size=45)
        pictures = [shop.picture(kind) for kind in kinds]
        last = pictures[0][0][: len(labels)], pictures[0][1]
        card = [decider.step(logits[: len(labels)], embedding) for logits, embedding in pictures]
        for n in order(kinds):
            decider.teach(card[n], f"kind {kinds[n]}")
        return dict(zip(decider.labels, decider.fusion().apply(*last), strict=True))

    assert scores(np.argsort) == pytest.approx(scores(lambda x: range(len(x))), abs=0.01)


def test_an_unnamed_picture_is_lent_to_its_nearest_lesson_and_only_if_it_is_alike():
    axes, pictures = np.eye(FEATURES, dtype=np.float32), Pictures(None)
    pictures.add(np.array([*axes[:40], axes[0] + 0.5 * axes[1] + axes[50]]))
    lessons = axes[:3] - pictures.background.centre
    first, later = (likeness.lent(lessons, np.full(3, n), pictures.background) for n in (0, 20))
    assert first[0, 50] > 0.5
    assert not first[1:].any()
    assert 0 < later[0, 50] < first[0, 50] / 10


def test_a_lesson_does_not_send_the_classes_without_examples_for_review():
    shop, decider = Shop(0), Decider(NAMES)
    logits, embedding = shop.picture(0)
    for _ in range(30):
        decider.teach(decider.step(logits, embedding + 0.01 * shop.picture(0)[1]), NAMES[0])
    other, odd = decider.step(*shop.picture(1)), decider.step(logits, shop.picture(2)[1])
    assert min(other.novelty, odd.novelty) > 0.98
    assert (other.label, other.needs_review, odd.needs_review) == (NAMES[1], False, True)


def test_a_view_that_lingers_counts_once_in_the_background():
    rng, pictures = np.random.default_rng(0), Pictures(None)
    for scene in rng.normal(size=(4, FEATURES)):
        pictures.add(scene + 0.01 * rng.normal(size=(300, FEATURES)))
    assert pictures.seen == len(pictures.background.groups[0]) == 4


def test_the_sample_of_photos_is_bounded_and_keeps_the_rare_classes():
    classes = np.repeat([0, 2, 5], [3_000, 4, 700])
    examples = Examples.of(np.random.default_rng(0).normal(size=(len(classes), 4)), classes)
    stored = Examples.from_arrays(examples.to_arrays())
    assert np.bincount(stored.sample_classes).tolist() == [498, 0, 4, 0, 0, 498]
