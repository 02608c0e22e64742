import pytest

from hiergen.models.multilabel.synthetic import complete_forest, generate


@pytest.fixture(scope="session")
def sample():
    """500 rows over two binary trees of height 2."""
    return generate("synth1", 500, 6, forest=complete_forest(trees=2, children=2))
