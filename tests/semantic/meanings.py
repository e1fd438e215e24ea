"""Texts whose label follows from one word, out of many synonyms."""

import numpy as np
from samples import made_up_word

# Each topic's words. Training draws on the first 40, and the last 10 are kept for testing.
WORDS = np.char.add("a", [made_up_word(n) for n in np.random.default_rng(0).permutation(1200)])
WORDS = WORDS.reshape(24, 50).tolist()
PAIRS = [(words[0], words[-1]) for words in WORDS]
LABELS = [f"L{number:02}" for number in range(len(PAIRS))]


def records(count, labels=4, seed=0, synonyms=False, each=1):
    random, found = np.random.default_rng(seed), []
    for number in range(count):
        topics = sorted(random.choice(labels, each, replace=False))
        filler = [f"x{made_up_word(word)}" for word in random.integers(500, size=4)]
        which = random.integers(40, 50) if synonyms else random.integers(40)
        text = " ".join([*filler, *(WORDS[topic][which] for topic in topics)])
        named = [LABELS[topic] for topic in topics]
        found.append({"id": f"{seed}-{number}", "title": "", "text": text, "labels": named})
    return found
