"""A Numba type for a run of float64 values that stays in vector registers.

Numba vectorises an innermost loop by itself, but it cannot keep a row of pixels in registers
while an inner loop runs over the columns of a model. With this type, scoring runs close to the
processor's arithmetic limit. LLVM maps it to whatever vector width the machine has.

`load` and `store` do not check bounds: callers leave LANES spare entries behind their arrays.
"""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

# The features that Numba compiles for and files its cache under, which machines may share.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Two registers on x86: four such sums keep both multipliers busy, with registers to spare.
LANES = 16 if "+avx512f" in _FEATURES else 8
TURNED = 8  # the side of the square that `turn` transposes
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _DOUBLES)


def _pointer(
    context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int = LANES
) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _stored(context, kind, count).as_pointer())


def _stored(context: Any, kind: Any, count: int = LANES) -> Any:
    return ir.VectorType(context.get_data_type(kind.dtype), count)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """array[index : index + LANES], from a contiguous float array."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _pointer(context, builder, array, *args)
        return builder.fpext(builder.load(pointer, align=1, typ=_stored(context, array)), _DOUBLES)

    return _lanes(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """array[index : index + LANES] = values."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _pointer(context, builder, array, *args[:2])
        builder.store(builder.fptrunc(args[2], _stored(context, array)), pointer, align=1)

    return types.void(array, types.intp, _lanes), build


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
        address = builder.bitcast(_pointer(context, builder, array, *args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, and keep

    return types.void(array, types.intp), build


@intrinsic
def repeat(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_DOUBLES(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float64), build


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES] * 3)
        name = f"llvm.fmuladd.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return _lanes(_lanes, _lanes, _lanes), build


@intrinsic
def smaller(_: Any, a: Any, b: Any) -> Any:
    """a where a < b, else b: so a NaN in `a` is passed over."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args), *args)

    return _lanes(_lanes, _lanes), build
