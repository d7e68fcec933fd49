"""A value of 16 float32 numbers, for numba's loops, on which arithmetic acts in one instruction.

Left to itself, numba's compiler handles a loop as short as a jet mostly one number at a time, and a loop with `exp`
or `log` always. LLVM fits these lanes to whatever vector registers a processor has.
"""

import math
import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from jetsurf.nets.compiled import LANES

_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_MANTISSA_BITS, _EXPONENT_BIAS, _BITS_OF_ROOT_HALF = 23, 127, 0x3F3504F3
_LN2 = math.log(2)
_NEGLIGIBLE = -60  # exp gives zero below this, since the smallest floats are slow
# No loop allocates, so none needs numba's counting of references, which would cost more than the arithmetic.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
# numba renews a cached kernel when the kernel's own file changes. This, in its name, stands for the files that it uses.
_SHARED_CODE = str(zlib.crc32(b"".join(Path(__file__).with_name(x).read_bytes() for x in ("lanes.py", "tiles.py"))))


def inner(function: Callable[..., Any]) -> Any:
    """A part of a `kernel`."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def kernel(signature: str) -> Callable[[Callable[..., None]], Any]:
    """A loop that Python calls. It is compiled once, and then kept on disk. It checks no index."""

    def compiled(function: Callable[..., None]) -> Any:
        function.__qualname__ += _SHARED_CODE
        try:
            return numba.njit(signature, cache=True, **_OPTIONS)(function)
        except (RuntimeError, OSError):  # no folder takes the cache, as in a read-only container
            return numba.njit(signature, **_OPTIONS)(function)

    return compiled


class _Lanes(types.Type):
    pass


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _spread(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return value if kind == _lanes else _spread(builder, context.cast(builder, value, kind, types.float32), _FLOATS)


def _call(builder: Any, name: str, returns: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **options)


def _instruction(emit: Callable[..., Any], *kinds: Any, returns: Any = _lanes) -> tuple[Any, Any]:
    """What `intrinsic` wants. A plain number among the arguments stands in every lane."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit(builder, *(_as_lanes(context, builder, *each) for each in zip(values, kinds, strict=True)))

    return returns(*kinds), generate


def _define_arithmetic(name: str, *operators: Any) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _instruction(lambda builder, x, y: getattr(builder, name)(x, y, flags=["contract"]), a, b)

    for each in operators:
        overload(each)(lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)


@intrinsic
def full(_: Any, number: Any) -> Any:
    return _instruction(lambda _, x: x, number)


@intrinsic
def counting_from(_: Any, first: Any) -> Any:
    return _instruction(lambda builder, x: builder.fadd(x, _FLOATS([*map(float, range(LANES))])), first)


@intrinsic
def where_less(_: Any, a: Any, b: Any, if_so: Any, if_not: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any, if_so: Any, if_not: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), if_so, if_not)

    return _instruction(emit, a, b, if_so, if_not)


@intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum of the lanes."""

    def emit(builder: Any, x: Any) -> Any:
        number = ir.FloatType()
        return _call(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", number, number(-0.0), x, fastmath=["reassoc"])

    return _instruction(emit, x, returns=types.float32)


@intrinsic
def _rounded(_: Any, x: Any) -> Any:
    return _instruction(lambda builder, x: _call(builder, f"llvm.rint.v{LANES}f32", _FLOATS, x), x)


def _integers(number: int) -> Any:
    return _INTEGERS([number] * LANES)


@intrinsic
def _two_to_the(_: Any, whole: Any) -> Any:
    def emit(builder: Any, n: Any) -> Any:
        exponent = builder.add(builder.fptosi(n, _INTEGERS), _integers(_EXPONENT_BIAS))
        return builder.bitcast(builder.shl(exponent, _integers(_MANTISSA_BITS)), _FLOATS)

    return _instruction(emit, whole)


@intrinsic
def _rounded_log2(_: Any, x: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        bits = builder.sub(builder.bitcast(x, _INTEGERS), _integers(_BITS_OF_ROOT_HALF))
        return builder.sitofp(builder.ashr(bits, _integers(_MANTISSA_BITS)), _FLOATS)

    return _instruction(emit, x)


@intrinsic
def with_low_bits(_: Any, x: Any, mask: Any, whole: Any) -> Any:
    """`x`, with a whole number in place of the bits of `mask`."""

    def emit(builder: Any, x: Any, mask: Any, whole: Any) -> Any:
        kept = builder.and_(builder.bitcast(x, _INTEGERS), builder.not_(builder.fptosi(mask, _INTEGERS)))
        return builder.bitcast(builder.or_(kept, builder.fptosi(whole, _INTEGERS)), _FLOATS)

    return _instruction(emit, x, mask, whole)


@inner
def maximum(a: Any, b: Any) -> Any:
    return where_less(b, a, a, b)


@inner
def minimum(a: Any, b: Any) -> Any:
    return where_less(a, b, a, b)


@inner
def exp(x: Any) -> Any:
    """e^x = 2^n e^r, with |r| ≤ ½ ln 2 and Taylor's series for e^r. It needs x < 88."""
    n = _rounded(maximum(x, _NEGLIGIBLE) * (1 / _LN2))
    r = x - n * _LN2
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return where_less(x, _NEGLIGIBLE, 0, series * _two_to_the(n))


@inner
def log(x: Any) -> Any:
    """ln x = n ln 2 + 2 atanh s, with x = 2^n m and s = (m - 1) / (m + 1). It needs x > 0."""
    n = _rounded_log2(x)
    m = x * _two_to_the(0 - n)
    s = (m - 1) / (m + 1)
    s2 = s * s
    return n * _LN2 + s * (2 + s2 * (2 / 3 + s2 * (2 / 5 + s2 * (2 / 7))))


def _place(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[Any, Any, Any]:
    """The pointer to an element, whether its row has numbers for all lanes, and for which ones."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    given = zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    left = builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1])
    within = builder.icmp_signed(
        "<", _INTEGERS(list(range(LANES))), _spread(builder, builder.trunc(left, ir.IntType(32)), _INTEGERS)
    )
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], array, index)
    return builder.bitcast(pointer, _FLOATS.as_pointer()), builder.icmp_signed(">=", left, left.type(LANES)), within


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """From `array[index]` on, along the last axis, whose stride must be one number. Past its end come zeros."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, is_whole, within = _place(context, builder, signature.args, values)
        found = cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(is_whole, likely=True) as (whole, partly):
            with whole:
                builder.store(builder.load(pointer, align=4), found)
            with partly:
                masked = pointer, ir.IntType(32)(4), within, _FLOATS(None)
                builder.store(_call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, *masked), found)
        return builder.load(found)

    return _lanes(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, x: Any) -> Any:
    """The reverse of `load`. It writes nothing past the end of the row."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, is_whole, within = _place(context, builder, signature.args, values)
        with builder.if_else(is_whole, likely=True) as (whole, partly):
            with whole:
                builder.store(values[2], pointer, align=4)
            with partly:
                masked = values[2], pointer, ir.IntType(32)(4), within
                _call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *masked)
        return context.get_dummy_value()

    return types.void(array, index, _lanes), generate


def _tile_row(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    first = builder.bitcast(context.make_array(kinds[0])(context, builder, values[0]).data, _FLOATS.as_pointer())
    return builder.gep(first, [values[1]])


@intrinsic
def get(_: Any, tile: Any, row: Any) -> Any:
    """A row of a tile, which is a contiguous array (rows, LANES)."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_tile_row(context, builder, signature.args, values), align=4)

    return _lanes(tile, types.intp), generate


@intrinsic
def put(_: Any, tile: Any, row: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _tile_row(context, builder, signature.args, values), align=4)
        return context.get_dummy_value()

    return types.void(tile, types.intp, _lanes), generate
