"""The thesis's method with sets and loops, sharing nothing with the product."""

import itertools
import math
from collections import Counter


def chi2(a, b, c, d):
    denominator = (a + c) * (b + d) * (a + b) * (c + d)
    return (a + b + c + d) * (a * d - b * c) ** 2 / denominator if denominator else 0.0


def information_gain(a, b, c, d):
    n = a + b + c + d
    cells = (a, a + c, a + b), (b, b + d, a + b), (c, a + c, c + d), (d, b + d, c + d)
    return sum(x / n * math.log2(x * n / (row * column)) for x, row, column in cells if x)


def gini(a, b, c, d):
    return sum((x / size) ** 2 * (x / (a + c)) ** 2 for x, size in ((a, a + b), (c, c + d)) if x)


MEASURES = {
    "chi2": chi2,
    "ig": information_gain,
    "mi": lambda a, b, c, d: math.log2(a * (a + b + c + d) / ((a + c) * (a + b))) if a else -64,
    "gini": gini,
    "odds": lambda a, b, c, d: a * d / (max(b, 1) * max(c, 1)),
    "df": lambda a, b, c, d: a + c,
}


def rf(a, c):
    return math.log2(2 + a / max(c, 1))


class Label:
    """One label's view of documents, each a list of words with a list of labels."""

    def __init__(self, documents, label):
        self.sides = [
            [set(words) for words, labels in documents if (label in labels) == side]
            for side in (True, False)
        ]

    def count(self, holds):
        return tuple(sum(map(holds, side)) for side in self.sides)

    def holding(self, members, which):
        test = any if which == "any" else all
        return self.count(lambda words: test(member in words for member in members))

    def score(self, members, measure="chi2", which="any"):
        a, c = self.holding(members, which)
        return MEASURES[measure](a, len(self.sides[0]) - a, c, len(self.sides[1]) - c)

    def terms(self, count):
        seen = sorted(set().union(*self.sides[0], *self.sides[1]))
        return sorted(seen, key=lambda term: -self.score([term]))[:count]

    def termsets(self, terms, size, count, support="any", measure="chi2", which="any"):
        supported = (
            members
            for members in itertools.combinations(terms, size)
            if sum(self.holding(members, support)) >= 3
        )
        return sorted(supported, key=lambda members: -self.score(members, measure, which))[:count]

    def pattern(self, members, present):
        return self.count(lambda words: words.intersection(members) == set(present))

    def cardinality(self, members, size):
        return self.count(lambda words: len(words.intersection(members)) == size)

    def vector(self, words, terms, termsets, balanced):
        """Eqs. 3.2, 3.5, 3.6, 3.9 and 3.10."""
        counts = Counter(words)
        length = math.hypot(*counts.values())
        first = [counts[term] / length * rf(*self.holding([term], "any")) for term in terms]
        second = []
        for members in termsets:
            present = [member for member in members if member in counts]
            if len(members) == 2:
                weight = rf(*self.pattern(members, present))
            else:
                weight = rf(*self.cardinality(members, len(present)))
            second.append(sum(counts[member] for member in members) / length * weight)
        if balanced:
            first = [value / (math.hypot(*first) or 1) for value in first]
            second = [value / 2 / (math.hypot(*second) or 1) for value in second]
        return first + second
