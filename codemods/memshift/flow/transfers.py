"""What casts, members and arithmetic do to each token. All that the engine knows of offsets."""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from functools import cache
from typing import assert_never

from memshift.flow.layouts import Layouts, Split
from memshift.flow.solver import Transfer
from memshift.flow.stored_measures import Measured
from memshift.flow.tokens import (
    Carved,
    Fixed,
    Interior,
    Lost,
    Mark,
    Payload,
    Target,
    Token,
    Tokens,
    Typed,
    Variable,
    positions,
)
from memshift.ir.types import Code, Floating, Integer, Pointer, Struct, Type, element_of

_TAG_BITS = 16
"""Offsets below this are kept exact even between members, since tags are added to addresses."""


_REMEMBERED = 32


class Move(Enum):
    NONE = auto()
    FORWARD = auto()
    MAYBE_FORWARD = auto()
    BACKWARD = auto()
    ANYWHERE = auto()


class _Transfer:
    """Applies a rule to each token once, and moves the allocations' bits all together."""

    def __init__(
        self, tokens: Tokens, rule: Callable[[Token], Iterable[Token]], move: Move, keeps_raw: bool
    ) -> None:
        self._tokens, self._rule, self._move, self._keeps_raw = tokens, rule, move, keeps_raw
        self._results: dict[int, int] = {0: 0}
        self.is_mild = keeps_raw
        self._images: dict[int, int] = {}
        self._seen = self._kept = self._changed = 0

    def forget(self) -> None:
        self._results, self._images = {0: 0}, {}
        self._seen = self._kept = self._changed = 0

    def __call__(self, bits: int) -> int:
        tokens = self._tokens
        heap = bits & tokens.heap
        other = bits ^ heap if heap else bits
        result = self._results.get(other)
        if result is None:
            if len(self._results) > _REMEMBERED:
                self._results.clear()
            result = self._results[other] = self._image(other)
        if not heap:
            return result
        heap = heap if self._keeps_raw else heap & tokens.blocks
        if self._move is not Move.NONE:
            start = heap & tokens.starts
            inside, raw = heap & tokens.blocks ^ start, heap & tokens.raw
            heap = start << 1 | inside
            if raw:
                heap |= (raw | raw << 1) & tokens.starts << 3
            if self._move is not Move.FORWARD:
                heap |= start if self._move is Move.MAYBE_FORWARD else start | inside >> 1
        return result | heap

    def _image(self, bits: int) -> int:
        tokens = self._tokens
        for position in positions(bits ^ bits & self._seen):
            bit, image = 1 << position, 0
            for token in self._rule(tokens.widened(tokens.at(position))):
                result = tokens[tokens.widened(token)]
                image = image | result if image else result  # so one int serves every transfer
            self._seen |= bit
            if image == bit:
                self._kept |= bit
            elif image:
                self._changed |= bit
                self._images[position] = image
        result = bits & self._kept
        for position in positions(bits & self._changed):
            result |= self._images[position]
        return result


class Transfers:
    def __init__(self, tokens: Tokens, layouts: Layouts, splits: Mapping[Type, Split]) -> None:
        self._tokens, self._layouts, self._splits = tokens, layouts, splits
        self.cast = cache(self._cast)
        self.member = cache(self._member)
        self.shift = cache(self._shift)
        self.rounding = cache(self._rounding)
        self.as_address = cache(self._as_address)
        self.is_partial = cache(self._is_partial)
        self._by_layout: list[_Transfer] = []
        self._index_splits()
        self.weak: Transfer = _Transfer(tokens, _weakened, Move.NONE, False)
        """For a way that a pointer can take, but that no sound program reads it by."""
        self.as_number = _Transfer(tokens, _as_number, Move.NONE, True)
        """Into the number of a tagged union that has another member for addresses."""
        self.as_number.is_mild = False
        self.blocks_only: Transfer = _Transfer(tokens, _only_untracked, Move.NONE, False)
        self.objects_only: Transfer = lambda bits: bits & tokens.mask(Fixed, Payload, Lost)
        self.resized: Transfer = _Transfer(tokens, lambda token: (token,), Move.NONE, True)
        self.scrambled: Transfer = _Transfer(tokens, _scrambled, Move.ANYWHERE, True)
        self.into_array: Transfer = _Transfer(tokens, lambda _: (), Move.FORWARD, False)
        self.within: Transfer = _Transfer(tokens, _within, Move.MAYBE_FORWARD, True)
        """To a later place in the same string, or within a length that is checked by itself."""

    def _index_splits(self) -> None:
        layouts = self._layouts
        self._by_first_leaf: dict[object, list[Split]] = {}
        self._parts: set[Type] = set()
        for split in self._splits.values():
            self._parts.update(m for _, m in layouts.members(split.type) if m is not split.type)
            for leaf in layouts.leaves_at(split.type, 0):
                self._by_first_leaf.setdefault(type(leaf.type), []).append(split)

    def _of_layouts(
        self, rule: Callable[[Token], Iterable[Token]], move: Move, keeps_raw: bool
    ) -> _Transfer:
        self._by_layout.append(_Transfer(self._tokens, rule, move, keeps_raw))
        return self._by_layout[-1]

    def forget_layouts(self) -> set[Transfer]:
        """Returns those that may now give more."""
        self._index_splits()
        self.is_partial.cache_clear()
        for each in self._by_layout:
            each.forget()
        return {*self._by_layout}

    def _is_partial(self, type_: Type) -> bool:
        """Whether a pointer to it could be the base, a member or a union of some split struct."""
        layouts = self._layouts
        if type_ in self._parts:
            return True
        if layouts.is_union(type_):
            return any(member in self._splits for _, member in layouts.members(type_))
        first = layouts.leaves_at(type_, 0)[:1]
        similar = self._by_first_leaf.get(type(first[0].type), ()) if first else ()
        if type_ in self._splits or layouts.is_open(type_):
            return False
        return any(s.fits(0, type_) and layouts.starts_like(s.type, type_) for s in similar)

    def _cast(self, target: Type, is_direct: bool) -> Transfer:
        """To a pointer with a type. A direct cast is from another such, and means what it says."""
        layouts = self._layouts
        is_scalar = not isinstance(target, (Struct, Code))
        is_vague = is_scalar or (isinstance(target, Struct) and self.is_partial(target))

        def rule(token: Token) -> Iterable[Token]:
            match token:
                case Fixed(split, offset, drifted) if not is_scalar:
                    if split.is_viewed_through(target):
                        return (token,)
                    if drifted:
                        return (token,) * (
                            target is not split.type and layouts.contains(split.type, target)
                        )
                    if not split.fits(offset, target):
                        return ()
                    is_plausible = is_direct or layouts.may_lie_at(split.type, offset, target)
                    return (token if is_plausible else Lost(split),)
                case Fixed(split, 0, False) if not is_direct and not split.may_hold(target):
                    return (Lost(split),)
                case Lost(split):
                    keeps = is_scalar or split.is_viewed_through(target) or split.fits(0, target)
                    keeps = keeps or (
                        target is not split.type and layouts.contains(split.type, target)
                    )
                case Payload(split):
                    keeps = is_scalar or layouts.contains(split.element, target)
                    keeps = keeps or target in split.tenants
                case Typed(type_) | Interior(type_):
                    keeps = is_scalar or layouts.is_union(target) or layouts.contains(type_, target)
                    keeps = keeps or layouts.starts_like(type_, target)
                case Carved() | Mark.BUFFER:
                    keeps = is_vague
                case Mark.OUTSIDE:
                    keeps = is_vague or isinstance(target, Code)
                case Target(type=type_):
                    keeps = isinstance(target, Code) and (
                        is_direct
                        or not isinstance(type_, Code)
                        or layouts.is_callable_as(type_, target)
                    )
                case Fixed() | Variable() | Mark.UNTRACKED:
                    keeps = True
                case _:
                    assert_never(token)
            return (token,) * keeps

        transfer = self._of_layouts(rule, Move.NONE, is_vague)
        transfer.is_mild = is_scalar
        return transfer

    def _member(self, offset: int, is_struct: bool, is_array: bool = False) -> Transfer:
        is_base = is_struct and not offset

        def rule(token: Token) -> Iterable[Token]:
            match token:
                case Fixed(split, start, False):
                    if start + offset >= max(1, split.fixed_size):
                        return (Fixed(split, start, True),)
                    return (Fixed(split, start + offset, False, is_array),)
                case Payload(split):
                    return (Payload(split, True) if offset else token,)
                case Typed(type_):
                    return (token if is_base else Interior(type_),)
                case Carved() | Mark.BUFFER | Mark.OUTSIDE:
                    return (token,) * is_struct
                case Target():
                    return ()
                case Fixed() | Lost() | Interior() | Variable() | Mark.UNTRACKED:
                    return (token,)
            assert_never(token)

        return self._of_layouts(rule, Move.FORWARD if offset else Move.NONE, is_struct)

    def _shift(
        self,
        moved: int | None,
        stride: int,
        element: Type | None,
        in_array: bool,
        offsets: frozenset[Measured] = frozenset(),
    ) -> Transfer:
        """By so many bytes, or by an unknown number of strides. `element` is None for bytes.

        That number may be known to be one of some members' `offsets`, as a container keeps them.
        """
        is_backward = stride < 0 if moved is None else moved < 0

        def rule(token: Token) -> Iterable[Token]:
            match token:
                case Fixed(split, start, False) if own := self._own(split, start, offsets):
                    return [Fixed(split, start + each) for each in own]
                case Fixed():
                    stayed = _in_member_array(token, moved, abs(stride), element, in_array)
                    return (stayed,) if stayed else _shifted(token, moved, is_backward)
                case Payload(split):
                    return (Payload(split, True),)
                case Lost(split, True):
                    return (Lost(split, True, True),)
                case Typed(type_) if moved != 0 and not is_backward and not in_array:
                    is_numbers = not isinstance(type_, (Struct, Pointer))
                    return (token if type_ is element and not is_numbers else Carved(type_),)
                case Interior(type_) | Carved(type_) if is_backward and element is None:
                    return token, Typed(type_)
                case Target():
                    return ()
                case Typed() | Interior() | Carved() | Lost() | Variable() | Mark():
                    return (token,)
            assert_never(token)

        forward = Move.MAYBE_FORWARD if moved is None else Move.FORWARD
        return self._of_layouts(rule, Move.BACKWARD if is_backward else forward, True)

    def _own(self, split: Split, start: int, offsets: frozenset[Measured]) -> list[int]:
        """The others' are for the objects of their types that come the same way."""
        members = self._layouts.members(split.type) if offsets else ()
        beyond = (each.type for each in offsets if each.bytes >= split.fixed_size)
        if any(split.shares_fixed_part(each) for each in beyond):
            return []  # that struct may describe what the array holds
        return sorted(each.bytes for each in offsets if (start, each.type) in members)

    def _as_address(self, is_moved: bool) -> Transfer:
        """Undoes `as_number`, for a number that is cast to a pointer."""

        def rule(token: Token) -> Iterable[Token]:
            if isinstance(token, Lost) and token.is_number:
                return (Fixed(token.split, 0, is_moved),)
            return ()

        return _Transfer(self._tokens, rule, Move.NONE, False)

    def _rounding(self, mask: int) -> Transfer:
        """`address & mask`, which rounds down or takes a tag off."""

        def rule(token: Token) -> Iterable[Token]:
            match token:
                case Fixed(split, offset, drifted):
                    return (Fixed(split, offset & mask, drifted),)
                case Carved(type_):
                    return token, Typed(type_)
            return (token,)

        return _Transfer(self._tokens, rule, Move.BACKWARD, True)


def _in_member_array(
    place: Fixed, moved: int | None, stride: int, element: Type | None, in_array: bool
) -> Fixed | None:
    """C lets no index leave its array, so one is taken to stay unless it is seen not to."""
    split, offset = place.split, place.offset
    arrays = split.array_at(offset) if in_array or place.of_member_array else []
    is_element = stride > 1 and any(
        stride % each.width == 0 if each.width > 1 else element is None for each in arrays
    )
    if not arrays or not (in_array or is_element):
        return None
    outer = arrays[0]
    if moved is not None and in_array and not place.drifted:
        outer = max(arrays, key=lambda each: each.end)
        if not outer.start <= offset + moved < outer.end:
            return None
        if isinstance(element_of(outer.field.type), (Integer, Floating)):
            return Fixed(split, offset + moved, False, True)
    elif moved is not None and offset + moved >= max(each.end for each in arrays):
        return None
    return None if split.runs_on(offset, outer.width) and not (in_array and stride == 1) else place


def _shifted(place: Fixed, moved: int | None, is_backward: bool) -> Iterable[Token]:
    split, offset = place.split, place.offset
    if place.drifted:
        return (place,)
    drifted = Fixed(split, offset, True, place.of_member_array)
    if moved is None and is_backward:
        stays = place.of_member_array and not split.members_at(offset).isdisjoint(split.vouched)
        arrays = split.array_at(offset)[:1] if place.of_member_array else []
        starts = (Fixed(split, each.start, False, True) for each in arrays)
        return drifted if stays else Fixed(split, 0), Lost(split), *starts
    if moved is None:
        return (drifted,)
    offset += moved
    if offset in split.offsets or 0 <= offset < min(_TAG_BITS, split.fixed_size):
        arrays = split.array_at(place.offset) if place.of_member_array else []
        return (Fixed(split, offset, False, any(a.start <= offset < a.end for a in arrays)),)
    if is_backward and place.of_member_array and offset >= 0:
        return (place,)  # a cursor goes back over the elements, and no nearer to the array
    return (Lost(split),) if offset < 0 else (drifted,)


def is_mild(transfer: Transfer) -> bool:
    """Arithmetic, or a cast that rules nothing out."""
    return isinstance(transfer, _Transfer) and transfer.is_mild


def _weakened(token: Token) -> Iterable[Token]:
    if isinstance(token, (Fixed, Lost)):
        return (Lost(token.split),)
    return (token,) * (token is Mark.UNTRACKED or isinstance(token, Variable))


def _as_number(token: Token) -> Iterable[Token]:
    if isinstance(token, Fixed):
        return (Lost(token.split, True),)
    return (Mark.BUFFER if isinstance(token, (Typed, Interior, Carved)) else token,)


def _only_untracked(token: Token) -> Iterable[Token]:
    return (token,) * (token is Mark.UNTRACKED)


def _scrambled(token: Token) -> Iterable[Token]:
    match token:
        case Fixed(split, offset):
            return (Fixed(split, offset, True),)
        case Payload(split):
            return (Payload(split, True),)
        case Target():
            return ()
    return (token,)


def _within(token: Token) -> Iterable[Token]:
    return (Payload(token.split, True),) if isinstance(token, Payload) else (token,)
