"""Readable names for the inner nodes of a tree: the user's own categories, and phrases for new groups."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, pairwise

import numpy as np
from scipy import sparse

from hiergen.arrays import class_means
from hiergen.models.examples import Examples
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy

ROOT = "all classes"

_HINTS, _STEM = 3, 5
_MANY_ROWS = 10  # a word in fewer could be a person's name, and a report is made to be sent on
_COVERED = 0.4  # the share of a group's titles that its name must draw on
_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """about after all also an and any are as at be been but by can could did do does except for from get had has
        have he her him his how if in into is it its me my no not of on or other our please she should so such than that
        the their them there these they this to was we were what when where which who why will with would you your""",
    )
)


def name_nodes(
    tree: Hierarchy, taxonomy: Taxonomy | None, train: Examples | None = None, words: Sequence[str] = ()
) -> tuple[str, ...]:
    """A distinct name for every node. `words` spell the columns of `train`; with none, classes stand in."""
    titles = [taxonomy.titles[taxonomy.node(name)] if taxonomy else name for name in tree.classes]
    known, within = _categories(tree, taxonomy) if taxonomy else ({}, {})
    in_titles = _title_phrases(titles)
    in_rows = cache(lambda: _telling_words(train, words) if train and any(words) else lambda leaves: [])
    names, taken = dict(enumerate(tree.classes)) | known, set(known.values())
    for node in (node for node in reversed(tree.inner_nodes[:-1]) if node not in known):
        leaves, prefix = tree.leaves(node), f"{within[node]}: " if node in within else ""
        phrases = (_listed(_unlike(own(leaves))) for own in (in_titles, lambda leaves: in_rows()(leaves)))
        phrase = next((own for own in phrases if own and prefix + own not in taken), None)
        names[node] = prefix + (phrase or _some([titles[leaf] for leaf in leaves]))
        taken.add(names[node])
    return _distinct([*(names[node] for node in range(tree.root)), ROOT])


def _categories(tree: Hierarchy, taxonomy: Taxonomy) -> tuple[dict[int, str], dict[int, str]]:
    """The groups that are still a category, at least by half, and the titles of those that others lie mostly within."""
    paths = [taxonomy.path(taxonomy.node(name)) for name in tree.classes]
    sizes, matches, within = Counter(category for path in paths for category in path), [], {}
    for node in tree.inner_nodes[:-1]:
        leaves = tree.leaves(node)
        shared = Counter(category for leaf in leaves for category in reversed(paths[leaf]))
        overlap = {each: count / (sizes[each] + len(leaves) - count) for each, count in shared.items() if count > 1}
        if (nearest := max(overlap, key=overlap.__getitem__, default=None)) is not None:
            if shared[nearest] * 3 >= len(leaves) * 2:
                within[node] = taxonomy.titles[nearest]
            alike = [own for own in taxonomy.path(nearest) if overlap[own] == overlap[nearest]]
            top = next(own for own in alike if taxonomy.titles[own] == taxonomy.titles[nearest])
            matches.append((overlap[top], node, top))
    nodes = {top: node for overlap, node, top in sorted(matches) if overlap >= 0.5}
    names = {
        top: taxonomy.names[top] if taxonomy.title_of(taxonomy.names[top]) else taxonomy.titles[top] for top in nodes
    }
    return {node: names[top] for top, node in nodes.items()}, within


def _title_phrases(titles: Sequence[str]) -> Callable[[list[int]], list[str]]:
    """Words and word pairs that between them are in many of a group's titles, and in few others."""
    phrases = [_phrases(title) for title in titles]
    overall = Counter(phrase for own in phrases for phrase in own)

    def covering(leaves: list[int]) -> list[str]:
        inside, left, found = Counter(phrase for leaf in leaves for phrase in phrases[leaf]), leaves, []
        for _ in range(_HINTS):
            counts = Counter(phrase for leaf in left for phrase in phrases[leaf])
            merits = {
                own: count * inside[own] / overall[own] + 0.01 * len(own) for own, count in counts.items() if count > 1
            }
            if merits:
                found.append(max(merits, key=merits.__getitem__))
                left = [leaf for leaf in left if found[-1] not in phrases[leaf]]
        return found if len(left) <= (1 - _COVERED) * len(leaves) else []

    return covering


def _phrases(title: str) -> dict[str, None]:
    words = re.findall(r"[^\W\d_]+|[,;(/]", title.lower())
    return dict.fromkeys(filter(_says_something, [*words, *map(" ".join, pairwise(words))]))


def _says_something(phrase: str) -> bool:
    words = phrase.split(" ")
    return len(words[0]) > 2 and all(len(own) > 1 and not own.isdigit() and own not in _FUNCTION_WORDS for own in words)


def _telling_words(train: Examples, words: Sequence[str]) -> Callable[[list[int]], list[str]]:
    """Words that many of a group's classes and rows use, and other classes do not. Copies of a row count once."""
    columns = np.array([place for place, word in enumerate(words) if word and _says_something(word)], int)
    usage = sparse.csr_array(class_means(train.x, train.labels))[:, columns].sqrt()
    overall = usage.mean(axis=0)
    distinct = train.take(np.unique(train.groups, return_index=True)[1])
    has_word = (sparse.csr_array(distinct.x)[:, columns] > 0).astype(np.int32)
    rows_with = sparse.eye_array(usage.shape[0], dtype=np.int32, format="csc")[:, distinct.labels].tocsr() @ has_word

    def telling(leaves: list[int]) -> list[str]:
        own = usage[leaves].sum(axis=0) / len(leaves)
        used = np.flatnonzero((own > 1.1 * overall) & (rows_with[leaves].sum(axis=0) >= _MANY_ROWS))
        surprise = own[used] * np.log(own[used] / overall[used])
        return [words[column] for column in columns[used[np.argsort(-surprise, kind="stable")[: 10 * _HINTS]]]]

    return telling


def _unlike(phrases: Iterable[str]) -> Iterator[str]:
    """Without those that repeat a word of an earlier one, in any of its forms."""
    used: set[str] = set()
    for phrase in phrases:
        if used.isdisjoint(stems := {word.removesuffix("s")[:_STEM] for word in phrase.split()}):
            used |= stems
            yield phrase


def _listed(phrases: Iterable[str]) -> str:
    *others, last = [*islice(phrases, _HINTS)] or [""]
    return f"{', '.join(others)} and {last}" if others else last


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
