"""Asking for memory ahead of its use. A look-up in a large table otherwise waits longer than it works."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _prefetch(context: Any, array: Any, index: Any) -> Any:
    """In a kernel, have an item of a contiguous array brought to the cache. No index can do harm."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        item = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        reading, keep, data = map(cgutils.int32_t, (0, 3, 1))
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(hint, [builder.bitcast(item, cgutils.voidptr_t), reading, keep, data])

    return types.void(array, types.intp), generate


prefetch: Any = intrinsic(_prefetch)
