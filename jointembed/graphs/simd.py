"""For compiled loops: a row of `LANES` float32 numbers as one value, in a SIMD register.

Numba neither vectorises so short a loop, nor keeps its sums out of memory. The arrays are
C-ordered, with `LANES` columns.

Each operation is a Numba *intrinsic*. It is called with the types of its arguments while a loop is
compiled, and returns its signature and a function that generates its LLVM instructions.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, models, register_model

LANES = 16  # one cache line

_VECTOR, _INT = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


class _RowType(numba.types.Type):
    pass


register_model(_RowType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_ROW = _RowType("row")


def aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """In float32. NumPy's own alignment would put each row across two cache lines."""
    size = int(np.prod(shape))
    padded = np.zeros(size + LANES, np.float32)
    first = -padded.ctypes.data // padded.itemsize % LANES  # the first that begins a cache line
    return padded[first : first + size].reshape(shape)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array[index]`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _ROW(array, numba.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, row: Any) -> Any:
    """`array[index] = row`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return numba.void(array, numba.intp, _ROW), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, values), ir.IntType(8).as_pointer()
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = builder.module.declare_intrinsic("llvm.prefetch", fnty=kind)
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, to keep, data

    return numba.void(array, numba.intp), generate


@intrinsic
def filled(typing: Any, number: Any) -> Any:
    """The row with this number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = _VECTOR(ir.Undefined)
        for lane in range(LANES):
            row = builder.insert_element(row, values[0], _INT(lane))
        return row

    return _ROW(numba.float32), generate


@intrinsic
def times(typing: Any, x: Any, y: Any) -> Any:
    """`x * y`"""
    return _ROW(_ROW, _ROW), lambda context, builder, signature, values: builder.fmul(*values)


@intrinsic
def fma(typing: Any, x: Any, y: Any, z: Any) -> Any:
    """`x * y + z`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.fmul(*values[:2], flags=["contract"])
        return builder.fadd(product, values[2], flags=["contract"])

    return _ROW(_ROW, _ROW, _ROW), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to the row `values[1]` of the array `values[0]`."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    start = builder.gep(array.data, [builder.mul(values[1], values[1].type(LANES))])
    return builder.bitcast(start, _VECTOR.as_pointer())
