"""The best feature is kept, a copy of the label is not, and where a column may be either the user is asked."""

import numpy as np
import pyarrow as pa
import pytest

from hiergen.data import Dataset, ReadOptions
from hiergen.data.columns import Role, column_roles
from hiergen.errors import InputError
from hiergen.features import fit_view

RANDOM = np.random.default_rng(0)
CLASSES = np.sort(RANDOM.integers(4, size=200))
NOISE = RANDOM.normal(size=200)


def rows(options=None, **columns):
    labels = [(f"class {label}",) for label in CLASSES]
    return Dataset(pa.table({"noise": NOISE, **columns}), labels, options=options or ReadOptions())


@pytest.mark.parametrize(
    ("values", "option"),
    [
        ([f"p{label}{row % 2}" for row, label in enumerate(CLASSES)], "categorical"),
        ([f"p{label}" for label in CLASSES], "categorical"),
        ([f"team {label // 2}" for label in CLASSES], "categorical"),
        (CLASSES * 9.99, "numeric"),
        (np.arange(200) + 18, "numeric"),
    ],
    ids=["finer", "one to one", "coarser", "price", "counter"],
)
def test_a_leak_or_a_feature_is_for_the_user_to_say(values, option):
    with pytest.raises(InputError, match=f"add --{option} product; if not, add --ignore product"):
        column_roles(rows(product=values))
    assert column_roles(rows(ReadOptions(**{option: ("product",)}), product=values))["product"] in (
        "numbers",
        "categories",
    )
    assert column_roles(rows(ReadOptions(ignore=("product",)), product=values))["product"] == Role.IGNORED


def test_an_indicator_for_each_class_is_asked_about():
    with pytest.raises(InputError, match=r"--ignore is_0\. The same goes for 'is_1'"):
        column_roles(rows(**{f"is_{label}": (label == CLASSES).astype(int) for label in range(4)}))


def test_copies_of_the_label_are_left_out():
    copies = {"Y": CLASSES, "Y1": CLASSES // 2, "topic_id": 7 * CLASSES + 100, "topic": [f"Class {n}" for n in CLASSES]}
    assert column_roles(rows(**copies)) == {"noise": Role.NUMBER} | dict.fromkeys(copies, Role.LEVEL)


def test_sorted_amounts_are_no_row_ids():
    assert column_roles(rows(income=np.cumsum(RANDOM.integers(1, 90, 200))))["income"] == Role.NUMBER


@pytest.mark.parametrize("words", [["พัสดุ", "จัดส่ง", "ล่าช้า", "คืนเงิน"], ["😀", "😡", "😭", "❤️"]], ids=["Thai", "emoji"])
def test_text_with_no_spaces_is_text(words):
    dataset = rows(message=["".join(RANDOM.choice(words, 6)) for _ in CLASSES])
    assert column_roles(dataset)["message"] == Role.TEXT


def test_emoji_and_vowel_marks_are_parts_of_the_text():
    dataset = Dataset(pa.table({"text": ["so😀😡 ❤️", "किताब"]}))
    assert set(fit_view(dataset, "words").names) == {"so", "😀", "😡", "❤", "किताब"}


def test_names_that_repeat_are_both_categories_and_text():
    dataset = rows(publisher=[f"the big games company {'abcdefgh'[n]}" for n in RANDOM.integers(8, size=200)])
    assert column_roles(dataset)["publisher"] == Role.BOTH
    assert {"games", "publisher=the big games company a"} <= set(fit_view(dataset, "standard").names)
