"""The weights in an ONNX file. Only a few of its fields are named here, since `onnx` takes half a second to import."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, message, message_factory
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_FIELDS = {
    "Model": {"graph": (7, "Graph")},
    "Graph": {"node": (1, "repeated Node"), "initializer": (5, "repeated Tensor")},
    "Node": {
        "input": (1, "repeated string"),
        "output": (2, "repeated string"),
        "op_type": (4, "string"),
        "attribute": (5, "repeated Attribute"),
    },
    "Attribute": {"name": (1, "string"), "f": (2, "float"), "t": (5, "Tensor")},
    "Tensor": {
        "dims": (1, "repeated int64"),
        "data_type": (2, "int32"),
        "name": (8, "string"),
        "raw_data": (9, "bytes"),
    },
}
_FLOATS = {1: "<f4", 10: "<f2"}


class Weights(NamedTuple):
    """A convolution's (outputs, inputs, ...) or a batch norm's scale (values,), and what is added after it."""

    factors: Floats
    bias: Floats


def weights_in(path: Path) -> list[Weights]:
    """Those of each convolution and batch norm, in the graph's order.

    Raises `LookupError` or `ValueError` if they are not plain floats in the file.
    """
    try:
        graph = _model_type().FromString(path.read_bytes()).graph
    except (OSError, message.DecodeError) as error:
        raise ValueError(error) from None
    tensors, found = {tensor.name: tensor for tensor in graph.initializer}, []
    for node in graph.node:
        kind = node.op_type
        if kind == "Constant":
            tensors[node.output[0]] = node.attribute[0].t
        elif kind in ("Cast", "Identity") and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
        elif kind == "Conv":
            factors, *bias = (_array(tensors[name]) for name in node.input[1:])
            found.append(Weights(factors, bias[0] if bias else np.zeros(len(factors), np.float32)))
        elif kind == "BatchNormalization":
            gain, offset, mean, variance = (_array(tensors[name]) for name in node.input[1:])
            epsilon = next((one.f for one in node.attribute if one.name == "epsilon"), 1e-5)
            scale = gain / np.sqrt(variance + np.float32(epsilon))
            found.append(Weights(scale, offset - scale * mean))
    return found


def _array(tensor: Any) -> Floats:
    values = np.frombuffer(tensor.raw_data, _FLOATS[tensor.data_type])
    return values.reshape(tensor.dims).astype(np.float32, copy=False)


def _model_type() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="export.proto")
    for name, fields in _FIELDS.items():
        described = file.message_type.add(name=name)
        for key, (number, declaration) in fields.items():
            repeated, _, kind = declaration.rpartition(" ")
            typed = {"type_name": kind} if kind in _FIELDS else {"type": f"TYPE_{kind.upper()}"}
            described.field.add(
                name=key, number=number, label=f"LABEL_{repeated.upper() or 'OPTIONAL'}", **typed
            )
    return message_factory.GetMessages([file])["Model"]
