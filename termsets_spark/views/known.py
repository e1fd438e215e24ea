"""The views that a model can have."""

from termsets_spark.settings.schema import Settings
from termsets_spark.views.bayes import BayesView
from termsets_spark.views.embedding.view import EmbeddingView
from termsets_spark.views.names import NameView
from termsets_spark.views.termsets.view import NeighbourView, TermsetView
from termsets_spark.views.tfidf import TfidfView
from termsets_spark.views.view import View

VIEWS: list[type[View]] = [
    TfidfView,
    TermsetView,
    NeighbourView,
    BayesView,
    EmbeddingView,
    NameView,
]


def views_for(settings: Settings) -> list[type[View]]:
    return [view for view in VIEWS if view.wanted(settings)]
