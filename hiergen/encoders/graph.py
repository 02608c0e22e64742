"""Writing an ONNX graph one node at a time."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from hiergen.arrays import Array

_FUSED = ("MultiHeadAttention", "BiasGelu", "MatMulIntegerToFloat")  # ONNX Runtime's own operators
_STEP, _ZERO = np.array(1 / 127), np.array(128, np.uint8)
_WEIGHT_LEVELS = 64  # on each side of 0; with more, processors without VNNI overflow 16 bits in adding two products


class Graph:
    """A value is the name of an input or of a node's output."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [own if isinstance(own, str) else self._constant(own) for own in inputs]
        output, domain = f"node {len(self._nodes)}", "com.microsoft" * (kind in _FUSED)
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def products(self, x: str, *matrices: Array) -> list[str]:
        """`x` times each matrix."""
        return [self.node("MatMul", x, own) for own in matrices]

    def serialised(self, inputs: list[str], output: str) -> bytes:
        *sources, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in (*inputs, output))
        graph = helper.make_graph(self._nodes, "encoder", sources, [result], self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())

    def _constant(self, values: Array) -> str:
        name, dtype = f"constant {len(self._constants)}", np.float32 if values.dtype.kind == "f" else values.dtype
        self._constants.append(numpy_helper.from_array(values.astype(dtype), name))
        return name


class QuantisedGraph(Graph):
    """Multiplies in 8-bit integers. Each token has its own scale, so no text depends on the others in its batch."""

    def products(self, x: str, *matrices: Array) -> list[str]:
        largest = self.node("ReduceMax", self.node("Abs", x), axes=[-1])
        levels = self.node("QuantizeLinear", self.node("Div", x, largest), _STEP, _ZERO)
        return [
            self.node("Mul", self.node("MatMulIntegerToFloat", levels, weights, _STEP, steps, _ZERO), largest)
            for weights, steps in map(_quantised, matrices)
        ]


def _quantised(matrix: Array) -> tuple[Array, Array]:
    """Whole numbers, and what 1 stands for in each column."""
    steps = np.abs(matrix).max(axis=0).astype(np.float32).clip(1e-12) / _WEIGHT_LEVELS
    return np.rint(matrix / steps).astype(np.int8), steps
