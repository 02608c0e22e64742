"""The two ways to search: Qi and Davison's, and the default."""

from hiergen.options.settings import Settings
from hiergen.search.strategies.base import Strategy
from hiergen.search.strategies.default import DefaultStrategy
from hiergen.search.strategies.paper import PaperStrategy


def strategy_of(settings: Settings) -> Strategy:
    return PaperStrategy() if settings.preset == "paper" else DefaultStrategy()
