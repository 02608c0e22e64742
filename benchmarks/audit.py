"""Whether the audit finds classes that were moved to the wrong place in a taxonomy, and sends them home."""

from collections import Counter

import numpy as np

from benchmarks.common import data_folder
from hiergen.data import read_dataset, read_taxonomy
from hiergen.options.settings import Settings
from hiergen.parallel import thread_count
from hiergen.run.inputs import make_inputs
from hiergen.search.audit import SUGGESTIONS, suggest
from hiergen.search.problem import Problem
from hiergen.search.steps import choose_learner
from hiergen.search.strategies.default import DefaultStrategy
from hiergen.tree.hierarchy import Hierarchy

SETS = {"clinc150": "train.csv", "imclef07a": "train.arff.gz", "wikivitals": "train.jsonl.gz"}
MOVED = 10
SEEDS = range(1000, 1010)


def main() -> None:
    print(f"| Set | Of {MOVED}, sent home by {SUGGESTIONS} suggestions, by seed | Mean |\n|---|---|---|")
    for name in SETS:
        folder = data_folder() / name
        taxonomy = read_taxonomy(folder / "taxonomy.csv") if (folder / "taxonomy.csv").exists() else None
        study = make_inputs(Settings(), read_dataset(folder / SETS[name], taxonomy=taxonomy)).study
        problem = choose_learner(study, thread_count(None))
        counts = [sent_home(problem, seed) for seed in SEEDS]
        print(f"| {name} | {' '.join(map(str, counts))} | {np.mean(counts):.1f} |", flush=True)


def sent_home(problem: Problem, seed: int) -> int:
    """Misplace classes that have several rows and several siblings, each under another top category."""
    true, random = problem.study.given, np.random.default_rng(seed)
    assert true
    homes, sizes = true.parents[: len(true.classes)], np.bincount(problem.train.labels)
    families = Counter(homes)
    eligible = [leaf for leaf, home in enumerate(homes) if families[home] > 2 and sizes[leaf] > 4 and home != true.root]
    moved, parents = random.choice(eligible, MOVED, replace=False).tolist(), list(true.parents)
    for leaf in moved:
        parents[leaf] = random.choice(
            [host for host in families if true.path(host)[1:2] not in ([], true.path(leaf)[1:2])]
        )
    spoilt = Hierarchy.from_parents(parents, true.classes)
    moves, _ = suggest(problem, DefaultStrategy(), spoilt, thread_count(None))
    stayed = {leaf: home for leaf, home in enumerate(homes) if leaf not in moved}
    return sum(move.leaf in moved and homes[move.leaf] in map(stayed.get, spoilt.children[move.host]) for move in moves)
