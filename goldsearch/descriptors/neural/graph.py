"""DINOv2-small as an ONNX graph, built from its published weights.

Oquab et al., "DINOv2: Learning Robust Visual Features without Supervision". The graph takes one picture, so the
ranges of its 8-bit arithmetic depend on no other.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from goldsearch.arrays import Floats
from goldsearch.descriptors.neural.shape import BLOCKS, HEADS, PATCH, TRAINED_SIDE, WIDTH

_MEAN, _DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_EPSILON = 1e-6
_CONTRIBUTED = "com.microsoft"
_USUAL_PEAK = 3  # of a normalised token's numbers
_LEAST_PEAK = 0.2  # GELU reaches down to -0.17
_TINY = np.float32(1e-6)


def serialised_graph(weights: Mapping[str, Floats], *, quantised: bool) -> bytes:
    """From `patches` and two blends, as `network.tokens_of` makes them, to (1, 1 + patches, WIDTH) tokens."""
    graph = _Graph(weights)
    tokens = graph.embedding()
    for block in range(BLOCKS):
        # In 8 bits, the first block would lose the faint structure of sky, fog and dark pictures.
        in_8_bits, name = quantised and block > 0, f"encoder.layer.{block}"
        tokens = graph.add("Add", tokens, graph.attention(tokens, name, in_8_bits))
        tokens = graph.add("Add", tokens, graph.perceptron(tokens, name, in_8_bits))
    output = graph.add("LayerNormalization", tokens, *graph.parameters("layernorm"), epsilon=_EPSILON)
    inputs = [
        helper.make_tensor_value_info("patches", TensorProto.UINT8, ["rows", "columns", PATCH * PATCH * 3]),
        helper.make_tensor_value_info("row_blend", TensorProto.FLOAT, ["rows", TRAINED_SIDE]),
        helper.make_tensor_value_info("column_blend", TensorProto.FLOAT, ["columns", TRAINED_SIDE]),
    ]
    outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, "tokens", WIDTH])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "dinov2-small", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(_CONTRIBUTED, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())


class _Graph:
    """Each method appends nodes, and returns the name of their result."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self._weights = weights
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        self.nodes.append(helper.make_node(operator, names, [output := f"n{len(self.nodes)}"], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, name := f"c{len(self.constants)}"))
        return name

    def parameters(self, name: str) -> tuple[Floats, Floats]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def embedding(self) -> str:
        """The class token, then each patch's projection plus the trained positions, resized to this grid."""
        kernel, bias = self.parameters("embeddings.patch_embeddings.projection")
        matrix = (kernel.transpose(0, 2, 3, 1) / _DEVIATION).reshape(WIDTH, -1)
        centred = self.add("Sub", self.add("Cast", "patches", to=TensorProto.FLOAT), np.tile(_MEAN, PATCH * PATCH))
        trained = self._weights["embeddings.position_embeddings"][0]
        rows = self.add("MatMul", "row_blend", trained[1:].reshape(TRAINED_SIDE, -1))
        positions = self.add("MatMul", "column_blend", self.add("Reshape", rows, np.array([-1, TRAINED_SIDE, WIDTH])))
        grid = self.add("Add", self._linear(centred, matrix, bias, in_8_bits=False), positions)
        patches = self.add("Reshape", grid, np.array([1, -1, WIDTH]))
        return self.add("Concat", self._weights["embeddings.cls_token"] + trained[0], patches, axis=1)

    def attention(self, tokens: str, block: str, in_8_bits: bool) -> str:
        parts = [self.parameters(f"{block}.attention.attention.{part}") for part in ("query", "key", "value")]
        normalised, factors = self._normalised(tokens, f"{block}.norm1", np.concatenate([part[0] for part in parts]))
        projections = [self._linear(normalised, matrix * factors, bias, in_8_bits) for matrix, bias in parts]
        mixed = self.add("MultiHeadAttention", *projections, num_heads=HEADS, domain=_CONTRIBUTED)
        return self._linear(mixed, *self._scaled(block, "attention.output.dense", "layer_scale1"), in_8_bits)

    def perceptron(self, tokens: str, block: str, in_8_bits: bool) -> str:
        matrix, bias = self.parameters(f"{block}.mlp.fc1")
        normalised, factors = self._normalised(tokens, f"{block}.norm2", matrix)
        hidden = self.add("Gelu", self._linear(normalised, matrix * factors, bias, in_8_bits), domain=_CONTRIBUTED)
        matrix, bias = self._scaled(block, "mlp.fc2", "layer_scale2")
        if not in_8_bits:
            return self._linear(hidden, matrix, bias, in_8_bits)
        # A few tokens peak many times higher than the rest, so each gets the whole 8-bit range to itself.
        peaks = self.add("Max", self.add("ReduceMax", hidden, np.array([-1])), np.array([_LEAST_PEAK], np.float32))
        level = self.add("Mul", hidden, self.add("Reciprocal", peaks))
        product = self.add("DynamicQuantizeMatMul", level, *_in_8_bits(matrix), domain=_CONTRIBUTED)
        return self.add("Add", self.add("Mul", product, peaks), bias)

    def _normalised(self, tokens: str, name: str, next_matrix: Floats) -> tuple[str, Floats]:
        """A layer norm with each channel divided by a factor, and the factors, for the next matrix to make good.

        They share uneven ranges between the two, as SmoothQuant does (Xiao et al., 2023), but from the weights alone.
        """
        gain, bias = self.parameters(name)
        peaks = _USUAL_PEAK * np.abs(gain) + np.abs(bias)
        factors = np.sqrt((peaks + _TINY) / (np.linalg.norm(next_matrix, axis=0) + _TINY))
        return self.add("LayerNormalization", tokens, gain / factors, bias / factors, epsilon=_EPSILON), factors

    def _scaled(self, block: str, name: str, layer_scale: str) -> tuple[Floats, Floats]:
        matrix, bias = self.parameters(f"{block}.{name}")
        scales = self._weights[f"{block}.{layer_scale}.lambda1"]
        return matrix * scales[:, None], bias * scales

    def _linear(self, values: str, matrix: Floats, bias: Floats, in_8_bits: bool) -> str:
        """`matrix` is (outputs, inputs)."""
        if in_8_bits:
            return self.add("DynamicQuantizeMatMul", values, *_in_8_bits(matrix), bias, domain=_CONTRIBUTED)
        return self.add("Add", self.add("MatMul", values, matrix.T), bias)


def _in_8_bits(matrix: Floats) -> tuple[NDArray[np.int8], Floats, NDArray[np.int8]]:
    """(inputs, outputs) codes, and each output's scale and zero point."""
    scales = np.maximum(np.abs(matrix).max(axis=1), np.float32(1e-20)) / 127
    return np.rint(matrix.T / scales).astype(np.int8), scales, np.zeros(len(matrix), np.int8)
