"""Views of the rows: their words, numbers and categories as feature matrices."""

from hiergen.features.views import View, fit_view, identity_view, recipes

__all__ = ["View", "fit_view", "identity_view", "recipes"]
