"""Takes entries, rows and ranges out of a tensor."""

from __future__ import annotations

from collections.abc import Callable

from derive.codegen.arrays.arithmetic import AT_LEAST_ZERO, add, compare, is_nonnegative, mul, plain, sub, whole
from derive.codegen.arrays.array_operations import EIGENVALUES, TRUTH, WHOLE
from derive.codegen.arrays.array_terms import (
    ONE,
    ZERO,
    Axis,
    Tensor,
    Term,
    arange,
    arranged,
    code,
    labelled,
    placeholders,
    wired,
)
from derive.codegen.arrays.contraction import is_distances, rebuilt, relabel
from derive.codegen.arrays.exponentials import is_peak
from derive.core.caching import cached_method

# Takes a condition, a message and the values that the message quotes.
Require = Callable[..., None]
_OUT_OF_RANGE = "the index {0} is out of range: indices run from 1 to {1}"


def sequence(first: Tensor, last: Tensor) -> Tensor:
    """The whole numbers from first to last, on a new axis."""
    count = add(sub(last, first), ONE)
    if not is_nonnegative(count):
        count = Tensor(code(AT_LEAST_ZERO, count.term, kind=WHOLE)) if count.value is None else ZERO
    return labelled(arange(first.term, count.term))


def select(a: Tensor, axis: Axis, index: Tensor, require: Require) -> Tensor:
    """The entries at `index`, counted from 1, along an axis. The axes of the index take its place."""
    index, size = whole(index), Tensor(axis.size)
    if index.term.op == "range":
        first, count = map(Tensor, index.term.args)
        if first == ONE and sub(count, size).value == 0:
            return relabel(a, {axis: index.axes[0]})
        last = sub(add(first, count), ONE)
        for end, slack in ((first, sub(first, ONE)), (last, sub(size, last))):
            if not is_nonnegative(slack):
                fits = compare(">=", end, ONE) if end is first else compare("<=", end, size)
                if not is_nonnegative(sub(count, ONE)):
                    fits = plain("or", fits, compare("=", count, ZERO), kind=TRUTH)
                require(fits, _OUT_OF_RANGE, end, size)
    elif index.value is None or index.value < 1:
        checked = code("as_offset({0}, {1})", index.term, size.term, dims=index.term.dims, kind=WHOLE)
        if axis not in a.axes:
            require(Tensor(code("{0} is not None", checked, kind=TRUTH)), "")
        return _Selector(axis, Tensor(checked, index.axes)).visit(a)
    elif not is_nonnegative(sub(size, index)):
        require(compare("<=", index, size), _OUT_OF_RANGE, index, size)
    return _Selector(axis, sub(index, ONE)).visit(a)


def _is_worth_reaching(a: Tensor) -> bool:
    """Whether to select inside a map of this operand: a peak must stay visible, and eigenvalues are costly."""
    return is_peak(a) or a.term.is_code(EIGENVALUES)


def _counter(axis: Axis) -> Tensor:
    return Tensor(arange(ZERO.term, axis.size), (axis,))


def _hot_at(offset: Tensor, places: Tensor) -> Tensor:
    """Some places of a one-hot vector. `one_hot` promises a 1 among its places, which these may lack."""
    if places.term.op != "range" or not is_nonnegative(sub(Tensor(places.term.args[1]), ONE)):
        return compare("=", offset, places)
    first, count = map(Tensor, places.term.args)
    moved = sub(offset, first)
    nearest = wired("code", [moved, sub(count, ONE)], moved.axes, "np.clip({0}, 0, {1})", WHOLE)
    return mul(compare("=", moved, nearest), plain("one_hot", nearest, _counter(places.axes[0]), kind=TRUTH))


def through_one_hot(selector: Tensor, other: Tensor, kept: tuple[Axis, ...]) -> Tensor | None:
    """A product with rows or columns of the identity, as indexing or as adding into place."""
    offset, (place,) = selector.operands()[0], selector.operands()[1].axes
    if place in offset.axes:
        return None
    if place not in kept and place in other.axes and set(kept) == {*other.axes, *offset.axes} - {place}:
        return _Selector(place, offset).indexed(other)
    rest = [axis for axis in other.axes if axis not in offset.axes]
    if place in other.axes or set(kept) != {place, *rest}:
        return None
    arrays = offset.term, arranged(other, [*offset.axes, *rest])
    term = code("added_at({0}, {1}, {2})", place.size, *arrays, dims=[axis.size for axis in (place, *rest)])
    return Tensor(term, (place, *rest))


class _Selector:
    """Selects before computing, where that spares work or lets a stable form be seen, as in log(softmax(z)[k])."""

    def __init__(self, axis: Axis, offset: Tensor) -> None:
        self.axis, self.offset = axis, offset
        # How many more matrix products may be opened. Each opening can double the work of a shared one.
        self.products = 8

    @cached_method
    def visit(self, a: Tensor) -> Tensor:
        if self.axis not in a.axes:
            return a
        a = relabel(a, {})
        term, offset = a.term, self.offset
        if term.op == "range":
            return add(offset, Tensor(term.args[0]))
        if term.op == "identity":
            (other,) = (axis for axis in a.axes if axis is not self.axis)
            return plain("one_hot", offset, _counter(other), kind=TRUTH)
        if term.is_map("one_hot") and self.axis in a.operands()[1].axes:
            return _hot_at(*map(self.visit, a.operands()))
        is_contiguous = not offset.axes or offset.term.op == "range"
        spares_work = len(a.axes) > 1 and offset.term.level <= term.level and is_contiguous
        if term.op == "map" and (spares_work or term.extreme or any(map(_is_worth_reaching, a.operands()))):
            return rebuilt(a, self.visit)
        if term.op == "contract" and spares_work and self.products and not any(arg.op == "code" for arg in term.args):
            self.products -= 1
            return rebuilt(a, self.visit)
        if is_distances(term) and spares_work and offset.axes:
            axes = [offset.axes[0] if axis is self.axis else axis for axis in a.axes]
            return wired("code", list(map(self.visit, a.operands())), axes, term.detail)
        if is_distances(term) and spares_work:
            # One point is a list of one, until the distances are known.
            single = labelled(arange(offset.term, ONE.term))
            return _Selector(single.axes[0], ZERO).indexed(_Selector(self.axis, single).visit(a))
        return self.indexed(a)

    def indexed(self, a: Tensor) -> Tensor:
        offset, position = self.offset, a.axes.index(self.axis)
        before, after = a.axes[:position], a.axes[position + 1 :]
        dims = [a.term.size(place) for place in range(len(a.axes))]
        dims[position : position + 1] = [offset.term.size(place) for place in range(len(offset.axes))]
        shared = [axis for axis in offset.axes if axis in a.axes]
        if offset.term.op == "range":
            term = Term("slice", (a.term, *offset.term.args), position, tuple(dims), a.term.kind)
        elif shared:
            return self._paired(a, shared)
        else:
            term = code("{0}[" + ":, " * position + "{1}]", a.term, offset.term, dims=dims, kind=a.term.kind)
        return relabel(Tensor(term, before + offset.axes + after), {})

    def _paired(self, a: Tensor, shared: list[Axis]) -> Tensor:
        """The entries at an index that varies with other axes of the array, as in P[i, y[i]]."""
        offset = self.offset
        rest = [axis for axis in a.axes if axis is not self.axis and axis not in shared]
        counters = list(map(_counter, shared))
        indices = [arranged(index, offset.axes) for index in (*counters, offset)]
        template = "{0}[" + placeholders(len(indices), 1) + "]"
        axes = (*offset.axes, *rest)
        array = arranged(a, [*shared, self.axis, *rest])
        return Tensor(code(template, array, *indices, dims=[axis.size for axis in axes], kind=a.term.kind), axes)
