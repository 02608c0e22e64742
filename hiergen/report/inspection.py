"""What was read from a user's files, before any training."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from hiergen.data import Dataset
from hiergen.data.columns import column_roles, describe_roles
from hiergen.data.groups import group_rows
from hiergen.tree.formats.taxonomy_reading import summary
from hiergen.tree.hierarchy import NO_PARENT
from hiergen.tree.taxonomy import Taxonomy

_TOP, _EXAMPLES = 30, 3


def findings(rows: Dataset | None, taxonomy: Taxonomy | None) -> dict[str, Any]:
    found: dict[str, Any] = {"taxonomy": None}
    if taxonomy:
        found["taxonomy"] = taxonomy.shape | {"format": taxonomy.notation or None, "top": list(_top(taxonomy))}
    if rows:
        sizes = Counter(name for names in rows.labels or [] for name in names)
        found |= {
            "rows": len(rows),
            "classes": len(sizes),
            "multilabel": rows.options.multilabel,
            "unlabelled": (rows.labels or []).count(()),
            "duplicates": group_rows([rows])[0].duplicates,
            "columns": column_roles(rows),
            "class_rows": dict(sizes.most_common()),
        }
    return found


def lines(found: dict[str, Any], taxonomy: Taxonomy | None) -> Iterator[str]:
    if sizes := found.get("class_rows"):
        names = list(sizes)
        yield f"Rows: {found['rows']:,}, of which {found['duplicates']:,} are duplicates or near-duplicates"
        yield from describe_roles(found["columns"])
        kind = f"multilabel, {found['unlabelled']:,} rows with none" if found["multilabel"] else "one a row"
        yield f"Classes: {len(sizes):,} ({kind}), of which {list(sizes.values()).count(1):,} have a single row"
        for title, some in (("largest", names[:_EXAMPLES]), ("smallest", names[-_EXAMPLES:])):
            listed = (f"{taxonomy.caption(name) if taxonomy else name!r} ({sizes[name]:,})" for name in some)
            yield f"  {title}: {', '.join(listed)}"
    if not taxonomy:
        yield "Taxonomy: none"
        return
    yield from (f"Taxonomy: {line}" for line in taxonomy_lines(taxonomy))
    for top in (tops := found["taxonomy"]["top"])[:_TOP]:
        more = ", ..." * (len(top["children"]) > _EXAMPLES)
        yield f"  {top['name']!r} [{top['nodes']:,}] {', '.join(map(repr, islice(top['children'], _EXAMPLES)))}{more}"
    if len(tops) > _TOP:
        yield f"  and {len(tops) - _TOP:,} more at the top"


def label_lines(rows: Dataset) -> list[str]:
    """Where a mark may have been meant to join labels, say that it did not."""
    names = [] if rows.taxonomy else rows.options.spellings
    for mark in ",;|":
        if 3 * len(marked := [name for name in names if mark in name]) > len(names):
            return [f"A label such as {marked[0]!r} is one class; to part it, add --joiner '{mark}'"]
    return []


def taxonomy_lines(taxonomy: Taxonomy | None) -> list[str]:
    if not taxonomy:
        return []
    several = (
        f"categories with several parents: {len(taxonomy.other_parents):,}."
        " Training needs a tree, and chooses each one's parent from the rows"
    )
    return [summary(taxonomy), *[several] * bool(taxonomy.other_parents)]


def _top(taxonomy: Taxonomy) -> Iterator[dict[str, Any]]:
    """Each root, with its children and the size of its tree."""

    def caption(node: int) -> str:
        id, title = taxonomy.ids.get(node), taxonomy.titles[node]
        return f"{id} - {title}" if id and id != title else title

    roots: list[int] = []
    children: dict[int, list[str]] = {}
    for node, parent in enumerate(taxonomy.parents):
        roots.append(node if parent == NO_PARENT else roots[parent])
        children.setdefault(parent, []).append(caption(node))
    for root, size in Counter(roots).items():
        yield {"name": caption(root), "nodes": size, "children": children.get(root, [])}
