"""The ways to search: Qi and Davison's, the default, and that for rows with several labels."""

from hiergen.options.settings import Settings
from hiergen.search.strategies.base import SingleLabelStrategy, Strategy
from hiergen.search.strategies.default import DefaultStrategy
from hiergen.search.strategies.multilabel import MultilabelStrategy
from hiergen.search.strategies.paper import PaperStrategy
from hiergen.search.study import Study


def strategy_of(study: Study) -> Strategy:
    return MultilabelStrategy() if study.is_multilabel else preset_of(study.settings)


def preset_of(settings: Settings) -> SingleLabelStrategy:
    return PaperStrategy() if settings.preset == "paper" else DefaultStrategy()
