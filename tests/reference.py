"""The plain evaluator: multi-class LibSVM trained from scratch at each node, as the paper does it.

It shares nothing with the product but the tree, so that tests and benchmarks can hold one against the other.
"""

import ctypes

import numpy as np
from libsvm import svm, svmutil
from scipy import sparse
from threadpoolctl import threadpool_limits


def plain_predict(tree, x, y, queries, options, width=None):
    """The class number that each of `queries` reaches. Feature j of a matrix is LibSVM's index j + 1."""
    x, queries = sparse.csr_matrix(x), sparse.csr_matrix(queries)

    def node_rule(rows, targets, arrived):
        parameter = svm.svm_parameter(f"-q {options}")
        parameter.gamma = parameter.gamma or 1 / (width or x.shape[1])
        model = svmutil.svm_train(svm.svm_problem(targets, x[rows]), parameter)
        asked = svm.svm_problem(np.zeros(len(arrived)), queries[arrived])
        return [int(svm.libsvm.svm_predict(ctypes.byref(model), asked.x[row])) for row in range(len(arrived))]

    with threadpool_limits(1):
        return descend(tree, y, queries.shape[0], node_rule)


def descend(tree, y, count, node_rule):
    """Route `count` rows down the tree. A node's training rows are grouped by child, in file order."""
    reached = np.full(count, tree.root)
    for node in reversed(tree.inner_nodes):
        children = tree.children[node]
        sides = [np.flatnonzero(np.isin(y, tree.leaves(child))) for child in children]
        targets = np.repeat(np.arange(len(sides)), [len(side) for side in sides])
        if len(arrived := np.flatnonzero(reached == node)):
            reached[arrived] = np.take(children, node_rule(np.concatenate(sides), targets, arrived))
    return reached
