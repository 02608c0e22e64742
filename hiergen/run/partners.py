"""Which views join the main one in a blend: an encoder's, the user's own embeddings, or that of boosted trees."""

import os
import warnings

from scipy import sparse

from hiergen.data import Dataset
from hiergen.data.columns import Role, column_roles, having
from hiergen.encoders.hub import ENGLISH, LARGE, Unreachable
from hiergen.errors import HiergenWarning, InputError
from hiergen.features import View, fit_view
from hiergen.features.embeddings import characters_read, joined
from hiergen.features.views import vector_columns
from hiergen.models.tuning import BOOSTED
from hiergen.options.settings import Settings

MOST_CHARACTERS = 30_000_000  # that are encoded unasked: about a quarter of an hour's work for one core

_BOOSTED_ROWS, _BOOSTED_CLASSES, _BOOSTED_CELLS, _BOOSTED_COLUMNS = 500, 200, 5_000_000, 50


def partner_views(settings: Settings, train: Dataset, classes: int) -> dict[str, View]:
    """None if the user has chosen the features or the learner, or is in a hurry."""
    roles = column_roles(train)
    texts = having(roles, Role.TEXT)
    if settings.encoder not in (None, "none") and not texts:
        raise InputError(f"{train.source}: has no text for --encoder; see --text")
    is_alone = settings.features or not settings.budget.tries_alternatives
    if settings.uses_libsvm or (is_alone and settings.encoder in (None, "none")):
        return {}
    views = {"vectors": fit_view(train, "vectors")} if texts and vector_columns(roles) else {}
    if not texts:
        return {BOOSTED: fit_view(train, BOOSTED)} if _suits_trees(settings, train, classes) else {}
    return views | ({} if settings.features == "encoder" else _encoder_views(settings, train))


def _encoder_views(settings: Settings, train: Dataset) -> dict[str, View]:
    encoder, texts = encoder_of(settings), having(column_roles(train), Role.TEXT)
    if encoder == "none" or not texts:
        return {}
    views, is_thorough = {}, settings.budget.keeps_alternatives
    try:
        if encoder or is_thorough or sum(map(characters_read, set(joined(train, texts)))) <= MOST_CHARACTERS:
            views["encoder"] = view = fit_view(train, "encoder", encoder)
            if is_thorough and not encoder and view.embeddings[0].encoder == ENGLISH:
                views["large encoder"] = fit_view(train, "encoder", LARGE)
            return views
        cause = "this much text would take long to encode, unless you ask for it with --encoder"
    except Unreachable as error:
        cause = str(error)
    warnings.warn(f"{cause}; using {'the other' if views else 'words'} alone", HiergenWarning, stacklevel=1)
    return views


def encoder_of(settings: Settings) -> str | None:
    return settings.encoder or os.environ.get("HIERGEN_ENCODER")


def _suits_trees(settings: Settings, train: Dataset, classes: int) -> bool:
    """Many numbers of one kind, such as pixels, are the kernel's strength, and are slow to boost."""
    width = len(having(column_roles(train), Role.NUMBER)) if train.is_table else train.inputs.shape[1]
    excess = max(classes / _BOOSTED_CLASSES, len(train) * classes / _BOOSTED_CELLS, width / _BOOSTED_COLUMNS)
    return (
        excess <= (2 if settings.budget.keeps_alternatives else 1)
        and len(train) >= _BOOSTED_ROWS
        and not (settings.kernel or settings.gamma or settings.cost)
        and not sparse.issparse(train.inputs)
        and _has_lightgbm()
    )


def _has_lightgbm() -> bool:
    try:
        import lightgbm  # noqa: F401
    except OSError:
        warnings.warn(
            "boosted trees need OpenMP (macOS: brew install libomp); using SVMs", HiergenWarning, stacklevel=1
        )
        return False
    return True
