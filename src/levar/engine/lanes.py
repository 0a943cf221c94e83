"""Numba types for a run of float64 or float32 values that stays in vector registers.

Numba vectorises an innermost loop by itself, but it cannot keep a row of pixels in registers
while an inner loop runs over the columns of a model. With these types, scoring runs close to the
processor's arithmetic limit. LLVM maps it to whatever vector width the machine has.

`load` and `store` do not check bounds: callers leave a run of spare entries behind their arrays.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

# The features that Numba compiles for and files its cache under, which machines may share.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Two registers on x86: four such sums keep both multipliers busy, with registers to spare.
LANES = 16 if "+avx512f" in _FEATURES else 8
SINGLES = 2 * LANES  # float32 values in the same registers
TURNED = 8  # the side of the square that `turn` transposes


class _LanesType(types.Type):
    def __init__(self, name: str, vector: ir.VectorType) -> None:
        super().__init__(name)
        self.vector = vector


_lanes = _LanesType("Lanes", ir.VectorType(ir.DoubleType(), LANES))
_singles = _LanesType("Singles", ir.VectorType(ir.FloatType(), SINGLES))


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def _define(function: Any, instruction: str) -> None:
    """Let an operator work lane by lane."""

    @infer_global(function)
    class Typing(ConcreteTemplate):
        cases = (_lanes(_lanes, _lanes), _singles(_singles, _singles))

    @lower_builtin(function, _LanesType, _LanesType)
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _stored(context, kind, count).as_pointer())


def _stored(context: Any, kind: Any, count: int) -> Any:
    return ir.VectorType(context.get_data_type(kind.dtype), count)


def _load(array: Any, kind: _LanesType) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _pointer(context, builder, array, args[0], args[1], kind.vector.count)
        stored = builder.load(pointer, align=1, typ=_stored(context, array, kind.vector.count))
        return builder.fpext(stored, kind.vector)

    return kind(array, types.intp), build


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """From array[index] on, in a contiguous array: LANES of float64, or SINGLES of float32."""
    return _load(array, _singles if array.dtype == types.float32 else _lanes)


@intrinsic
def load_widened(_: Any, array: Any, index: Any) -> Any:
    """LANES values of a contiguous float32 array, as float64."""
    return _load(array, _lanes)


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Write the `values` from array[index] on."""
    count = values.vector.count

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _pointer(context, builder, array, args[0], args[1], count)
        builder.store(builder.fptrunc(args[2], _stored(context, array, count)), pointer, align=1)

    return types.void(array, types.intp, values), build


@intrinsic
def turn(_: Any, array: Any, index: Any, step: Any, out: Any, place: Any, stride: Any) -> Any:
    """out[place + k * stride + i] = array[index + i * step + k], for i and k below TURNED.

    `array` holds any real type, and `out` float64.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def line(kind: Any, where: Any, number: int) -> Any:
            memory, first, apart = where
            at = builder.add(first, builder.mul(apart, apart.type(number)))
            return _pointer(context, builder, kind, memory, at, TURNED)

        stored, doubles = (_stored(context, kind, TURNED) for kind in (array, out))
        lines = [builder.load(line(array, args[:3], i), align=1, typ=stored) for i in range(TURNED)]
        # Three perfect shuffles transpose eight lines of eight.
        zipped = [k // 2 + TURNED * (k % 2) for k in range(2 * TURNED)]
        halves = [ir.VectorType(cgutils.int32_t, TURNED)(zipped[k:][:TURNED]) for k in (0, TURNED)]
        for _ in range(3):
            pairs = zip(lines[: TURNED // 2], lines[TURNED // 2 :], strict=True)
            lines = [builder.shuffle_vector(*pair, half) for pair in pairs for half in halves]
        whole = builder.sitofp if getattr(array.dtype, "signed", False) else builder.uitofp
        widen = builder.fpext if isinstance(array.dtype, types.Float) else whole
        for k, values in enumerate(lines):
            builder.store(widen(values, doubles), line(out, args[3:], k), align=1)

    return types.void(array, types.intp, types.intp, out, types.intp, types.intp), build


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring array[index] into the cache. An index past the end does no harm."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _pointer(context, builder, array, args[0], args[1], 1)
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, and keep

    return types.void(array, types.intp), build


@intrinsic
def repeat(_: Any, value: Any) -> Any:
    """One number in every lane. The lanes are float32 if the number is."""
    is_single = value == types.float32
    kind = _singles if is_single else _lanes

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(kind.vector(None), args[0], cgutils.int32_t(0))
        everywhere = ir.VectorType(cgutils.int32_t, kind.vector.count)(None)
        return builder.shuffle_vector(first, first, everywhere)

    return kind(value if is_single else types.float64), build


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(a.vector, [a.vector] * 3)
        name = f"llvm.fmuladd.v{a.vector.count}{a.vector.element.intrinsic_name}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return a(a, a, a), build


def _chooser(comparison: str) -> Any:
    def choose(_: Any, a: Any, b: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *args), *args)

        return a(a, a), build

    return intrinsic(choose)


smaller = _chooser("<")  # a where a < b, else b: so a NaN in `a` is passed over
larger = _chooser(">")


@intrinsic
def where_known(_: Any, test: Any, a: Any, b: Any) -> Any:
    """a where `test` is below infinity, and b where it is infinite or NaN."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_known = builder.fcmp_ordered("<", args[0], test.vector(math.inf))
        return builder.select(is_known, *args[1:])

    return a(a, a, a), build
