"""What the classes' own names say about them, as extra rows to learn from."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import mode

import pyarrow as pa

from hiergen.data.columns import Role, column_roles, having
from hiergen.data.dataset import Dataset
from hiergen.data.readers.fasttext import WHOLE_LINES
from hiergen.options.reading import ReadOptions
from hiergen.tree.taxonomy import URI, Taxonomy

MOST_CLASSES = 6_000  # beyond this, categories with no rows are left out
_WITHOUT_ROWS = 4  # and so they are if there are more than this many for each class with rows
_DESCRIPTION = 500  # characters; later sentences tend to say what belongs elsewhere
_WORD = re.compile(r"[^\W\d_]{3,}|[\u3040-\u9fff]")


def name_rows(train: Dataset, new_classes: bool = True) -> list[tuple[str, str]]:
    """(class, text) pairs: each class's title and description, if the rows are texts and the names are words."""
    taxonomy, labelled = train.taxonomy, dict.fromkeys(name for names in train.labels or [] for name in names)
    if not having(column_roles(train), Role.TEXT):
        return []
    rowless = _without_rows(taxonomy, labelled) if taxonomy and new_classes else []
    if len(labelled) + len(rowless) > MOST_CLASSES or len(rowless) > _WITHOUT_ROWS * len(labelled) > 0:
        rowless = []
    rows = [(name, text) for name in (*labelled, *rowless) for text in _texts(name, taxonomy)]
    return rows if 2 * len(dict(rows)) > len(labelled) + len(rowless) else []


def with_names(train: Dataset, names: Sequence[tuple[str, str]]) -> Dataset:
    """A row for each name, after the real ones. It has the name in every text column, and nothing in the others."""
    if not names:
        return train
    roles, texts = column_roles(train), pa.array([text for _, text in names], pa.string())
    columns = {
        field.name: texts.cast(field.type) if roles[field.name] == Role.TEXT else pa.nulls(len(names), field.type)
        for field in train.inputs.schema
    }
    inputs = pa.concat_tables([train.inputs, pa.table(columns)])
    labels = [*(train.labels or []), *((name,) for name, _ in names)]
    joined = replace(train, inputs=inputs, labels=labels, groups=None, weights=None)
    joined.roles.update(roles)
    return joined


def empty_dataset(taxonomy: Taxonomy, options: ReadOptions) -> Dataset:
    """No texts yet. The classes are spelled by their ids, if they have them."""
    columns = options.text or ("text",)
    options = replace(
        options, columns=columns, numbers=(), usual_decimal=".", usual_separator=WHOLE_LINES * (not options.text)
    )
    table = pa.table(dict.fromkeys(columns, pa.array([], pa.string())))
    rows = Dataset(table, [], taxonomy.spelled_like(taxonomy.ids), options)
    rows.roles.update(dict.fromkeys(columns, Role.TEXT))
    return rows


def _without_rows(taxonomy: Taxonomy, labelled: Collection[str]) -> list[str]:
    """The unused categories of the labels' own kind: leaves or, where rows are labelled higher up, that level."""
    nodes, inner = [taxonomy.node(name) for name in labelled], set(taxonomy.parents)
    peers = set(range(len(taxonomy.names))) - inner
    if 2 * len(inner.intersection(nodes)) > len(nodes):
        paths = list(map(taxonomy.path, range(len(taxonomy.names))))
        depth, above = mode(len(paths[node]) for node in nodes), {own for node in nodes for own in paths[node]}
        peers = {
            path[-1] for path in paths if len(path) == depth and path[-1] not in above and set(path).isdisjoint(nodes)
        }
    return [taxonomy.names[node] for node in sorted(peers.difference(nodes))]


def _texts(name: str, taxonomy: Taxonomy | None) -> list[str]:
    """The title, and the description or else the titles of the path. "Other" means nothing without its parent's."""
    own = taxonomy.category(taxonomy.node(name)) if taxonomy else None
    title = own.title if own else name
    if taxonomy and own and own.parents and (taxonomy.title_counts[title] > 1 or title.casefold() == "other"):
        title = ", ".join(dict.fromkeys([title, taxonomy.titles[taxonomy.node(own.parents[0])]]))
    above = [_words(taxonomy.titles[node]) for node in taxonomy.path(taxonomy.node(name))[-2::-1]] if taxonomy else []
    title, above = _words(title), list(filter(_WORD.search, above))
    path = ", ".join(dict.fromkeys([*title.split(", "), *above])) if _WORD.search(title) else ""
    texts = dict.fromkeys([title, (own and own.description[:_DESCRIPTION]) or path[:_DESCRIPTION]])
    return [text for text in texts if _WORD.search(text)]


def _words(title: str) -> str:
    return "" if URI.fullmatch(title) else re.sub(r"_|(?<=[a-z])(?=[A-Z][a-z])", " ", title)
