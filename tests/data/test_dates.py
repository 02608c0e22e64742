import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hiergen import TopDownClassifier
from hiergen.data import Dataset, ReadOptions
from hiergen.errors import InputError
from hiergen.features import fit_view

DAYS = pd.date_range("2023-11-20", periods=120)


def table(cells, **options):
    return Dataset(pa.table({"opened": list(cells)}), options=ReadOptions(**options))


def features(train, later=None):
    return fit_view(train, "standard").transform(later or train).toarray()


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d-%b-%y",
        "%B %d, %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y-%m-%dT%H:%M:%SZ",
        "%m/%d/%Y %I:%M %p",
        "%Y年%m月%d日",
    ],
)
def test_every_spelling_gives_the_month_the_weekday_and_the_age(spelling):
    x = features(table([*DAYS.strftime(spelling), "n/a"]))
    assert (x[:-1, 1:13].argmax(axis=1) + 1 == DAYS.month).all()
    assert (x[:-1, 13:].argmax(axis=1) == DAYS.day_of_week).all()
    assert (np.diff(x[:-1, 0]) < 0).all() and not x[-1].any()


def test_the_order_of_day_and_month_is_never_guessed():
    doubtful = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match="--date-order"):
        features(table(doubtful))
    expected = features(train := table(DAYS.strftime("%d/%m/%Y")), table(["2024-02-01", "2024-04-03"]))
    assert (features(train, table(doubtful)) == expected).all()
    assert (features(train, table(["02/01/2024", "04/03/2024"], date_order="mdy")) == expected).all()
    with pytest.raises(InputError, match=r"row 1: '01/25/2024'.*--date-order"):
        features(train, table(["01/25/2024"]))


def test_a_model_learns_from_the_weekday():
    rows, y = pd.DataFrame({"opened": DAYS}), DAYS.day_of_week > 4
    assert TopDownClassifier().fit(rows[:90], y[:90]).score(rows[90:], y[90:]) == 1
