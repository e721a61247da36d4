"""One SIMD operation for Numba, which does not vectorise a loop over ten or so components."""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic


@intrinsic
def add_product(
    typing: Any, lanes: Any, total: Any, i: Any, scale: Any, x: Any, j: Any, y: Any, k: Any
) -> Any:
    """`total[i] += scale * x[j] * y[k]`, for C-ordered float32 arrays of `len(lanes)` columns.

    `lanes` is a tuple because its length is part of its type, and so known when compiling.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row_type = ir.VectorType(ir.FloatType(), len(lanes))

        def row(at: int) -> Any:
            array = context.make_array(signature.args[at])(context, builder, values[at])
            index = context.cast(builder, values[at + 1], signature.args[at + 1], numba.intp)
            start = builder.gep(array.data, [builder.mul(index, index.type(len(lanes)))])
            return builder.bitcast(start, row_type.as_pointer())

        term = row_type(ir.Undefined)
        for lane in range(len(lanes)):
            term = builder.insert_element(term, values[3], ir.IntType(32)(lane))
        for factor in (row(4), row(6)):
            term = builder.fmul(term, builder.load(factor, align=4), flags=["contract"])
        added = builder.fadd(builder.load(row(1), align=4), term, flags=["contract"])
        builder.store(added, row(1), align=4)

    return numba.void(lanes, total, i, numba.float32, x, j, y, k), generate
