"""Topics that each have hundreds of words, so that a few training rows meet only some of them."""

import numpy as np

TOPICS = ["apple", "berry", "cherry", "damson", "elder", "fig"]
_LETTERS = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (len(TOPICS), 216, 6))
WORDS = [word for topic, own in zip(TOPICS, _LETTERS, strict=True) for word in (topic, *map("".join, own))]


def texts(topics, seed=0, variety=216):
    """Three words of the row's topic, among `variety`, and one of any topic. None is the topic's own name."""
    rng = np.random.default_rng(seed)
    words = np.array(WORDS).reshape(len(TOPICS), -1)[:, 1 : 1 + variety]
    return [" ".join([*rng.choice(words[topic], 3), rng.choice(words.ravel())]) for topic in topics]
