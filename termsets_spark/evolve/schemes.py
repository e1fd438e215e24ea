"""The standard weighting schemes, as formulas."""

from termsets_spark.settings.formula import parse_formula

_PAPER = {
    "TF": "TF",
    "Boolean": "1",
    "TF-IDF": "TFIDF",
    "TF×RF": "TFRF",
    "TF×χ²": "TF * CHI2",
    "TF×IG": "TF * IG",
}
# scikit-learn's, up to a factor that scaling removes: 1 + ln x is ln 2 × (1.4427 + log₂ x).
_SUBLINEAR = "(1.4427 + log2(TF)) * (1.4427 + log2((N + 1) / (DF + 1)))"
_DAMPED = "(1 + log2(TF)) * log2(N / DF)", "sqrt(TF) * RF", "sqrt(TF) * BNS"

EVOLVED = "Evolved"
PAPER = {name: parse_formula(text) for name, text in _PAPER.items()}
BASELINES = PAPER | {"Sublinear tf-idf": parse_formula(_SUBLINEAR)}
# What a search starts from, beside random formulas.
SEEDS = (*map(parse_formula, _DAMPED), *PAPER.values())
