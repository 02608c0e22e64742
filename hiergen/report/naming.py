"""Readable names for the inner nodes of a tree: the user's nearest category, and the most telling words."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from hiergen.models.examples import Examples
from hiergen.search.evolution.clustering import class_means
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy

ROOT = "all classes"

_HINTS = 3
_MANY_ROWS = 10  # a word in fewer could be a person's name, and a report is made to be sent on


def name_nodes(
    tree: Hierarchy, taxonomy: Taxonomy | None, train: Examples | None = None, words: Sequence[str] = ()
) -> tuple[str, ...]:
    """A distinct name for every node. `words` spell the columns of `train`; with none, classes stand in."""
    paths = [taxonomy.path(taxonomy.node(name)) if taxonomy else [] for name in tree.classes]
    sizes = Counter(category for path in paths for category in path)
    telling = _telling_words(train, words) if train and any(words) else lambda leaves: ""
    names = list(tree.classes)
    for node in tree.inner_nodes[:-1]:
        leaves = tree.leaves(node)
        shared = Counter(category for leaf in leaves for category in reversed(paths[leaf]))
        overlap = {each: count / (sizes[each] + len(leaves) - count) for each, count in shared.items() if count > 1}
        nearest = max(overlap, key=overlap.__getitem__, default=None)
        if taxonomy and nearest is not None and overlap[nearest] == 1:
            namesakes = (own for own in taxonomy.path(nearest) if taxonomy.titles[own] == taxonomy.titles[nearest])
            top = next(own for own in namesakes if overlap[own] == 1)
            names.append(taxonomy.names[top] if taxonomy.title_of(taxonomy.names[top]) else taxonomy.titles[top])
            continue
        hint = telling(leaves) or _some(
            [taxonomy.titles[paths[leaf][-1]] if taxonomy else tree.classes[leaf] for leaf in leaves]
        )
        is_mostly_inside = nearest is not None and shared[nearest] * 3 >= len(leaves) * 2
        names.append(
            f"{taxonomy.titles[nearest]}: {hint}" if taxonomy and nearest is not None and is_mostly_inside else hint
        )
    return _distinct([*names, ROOT])


def _telling_words(train: Examples, words: Sequence[str]) -> Callable[[list[int]], str]:
    """Words that many of a group's classes and rows use, and other classes do not. Copies of a row count once."""
    columns = np.array([place for place, word in enumerate(words) if len(word) > 2 and not word.isdigit()], int)
    usage = sparse.csr_array(class_means(train.x, train.labels))[:, columns].sqrt()
    overall = usage.mean(axis=0)
    distinct = train.take(np.unique(train.groups, return_index=True)[1])
    has_word = (sparse.csr_array(distinct.x)[:, columns] > 0).astype(np.int32)
    rows_with = sparse.eye_array(usage.shape[0], dtype=np.int32, format="csc")[:, distinct.labels].tocsr() @ has_word

    def telling(leaves: list[int]) -> str:
        own = usage[leaves].sum(axis=0) / len(leaves)
        used = np.flatnonzero((own > 1.1 * overall) & (rows_with[leaves].sum(axis=0) >= _MANY_ROWS))
        surprise = own[used] * np.log(own[used] / overall[used])
        return ", ".join(words[column] for column in columns[used[np.argsort(-surprise, kind="stable")[:_HINTS]]])

    return telling


def _some(names: list[str]) -> str:
    return ", ".join(names[:_HINTS]) + (f" and {len(names) - _HINTS} more" if len(names) > _HINTS else "")


def _distinct(names: list[str]) -> tuple[str, ...]:
    taken: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for name in names:
        spelling = name
        while spelling in taken:
            repeats[name] += 1
            spelling = f"{name} ({repeats[name] + 1})"
        taken[spelling] = None
    return tuple(taken)
