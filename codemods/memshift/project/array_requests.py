"""The syntax of `--array STRUCT.FIELD[=NEW]`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from memshift.core.errors import MemshiftError

_IDENTIFIER = r"(?!\d)[\w$]+"
_REQUEST = re.compile(rf"(?:struct\s+)?({_IDENTIFIER})\.({_IDENTIFIER})(?:\s*=\s*(.*))?", re.DOTALL)
_KEYWORD = re.compile(
    "alignas|alignof|asm|auto|bool|break|case|char|const|constexpr|continue|default|do|double|"
    "else|enum|extern|false|float|for|goto|if|inline|int|long|nullptr|register|restrict|return|"
    "short|signed|sizeof|static|static_assert|struct|switch|thread_local|true|typedef|typeof|"
    "typeof_unqual|union|unsigned|void|volatile|while|_Alignas|_Alignof|_Atomic|_BitInt|_Bool|"
    r"_Complex|_Decimal\d+|_Generic|_Imaginary|_Noreturn|_Pragma|_Static_assert|_Thread_local"
)


@dataclass(frozen=True)
class ArrayRequest:
    struct: str
    field: str
    new_name: str | None = None


def parse_requests(texts: Iterable[str]) -> tuple[ArrayRequest, ...]:
    requests: dict[tuple[str, str], ArrayRequest] = {}
    for request in map(_parse, texts):
        earlier = requests.setdefault((request.struct, request.field), request)
        if earlier != request:
            raise MemshiftError(
                f"{request.struct}.{request.field} is asked for twice, as "
                f"`{earlier.new_name or earlier.field}` and `{request.new_name or request.field}`"
            )
    return tuple(requests.values())


def _parse(text: str) -> ArrayRequest:
    match = _REQUEST.fullmatch(text.strip())
    if not match:
        raise MemshiftError(
            f"`{text}` does not name an array: write STRUCT.FIELD, or STRUCT.FIELD=NEW to rename it"
        )
    struct, field, new_name = match.groups()
    if new_name is not None and not re.fullmatch(_IDENTIFIER, new_name, re.ASCII):
        raise MemshiftError(f"the new name in `{text}` is not a C identifier")
    if new_name is not None and _KEYWORD.fullmatch(new_name):
        raise MemshiftError(f"the new name in `{text}` is a C keyword")
    return ArrayRequest(struct, field, None if new_name == field else new_name)
