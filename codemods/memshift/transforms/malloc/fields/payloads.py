"""Where the arrays go that an earlier run has converted, as the text beside each struct says."""

import re
from collections.abc import Iterator

from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.ir.types import Struct
from memshift.transforms.malloc.fields.index import FieldSlot
from memshift.transforms.malloc.fields.tokens import Payload
from memshift.transforms.malloc.runtime_names import placement_of

_LAYOUT = b"MEMSHIFT_LAYOUT"


def payloads(
    tree: SourceTree, names: dict[Struct, set[str]]
) -> Iterator[tuple[FieldSlot, Payload]]:
    for path, text in tree.texts.items():
        for offset in text.occurrences(_LAYOUT) if _LAYOUT in text.data else ():
            opener = text.token_at(offset + len(_LAYOUT))
            spans = text.arguments(opener) if opener.text == b"(" else []
            if len(spans) != 5:
                continue
            type_, member, _, alignment, flags = (text.code[a:b].strip() for a, b in spans)
            name, field = (re.split(rb"\W+", each)[-1].decode() for each in (type_, member))
            payload = Payload(name, Site.at(path, offset), placement_of(alignment, flags))
            for struct, own in names.items():
                if name in own and struct.path in tree.included_by(path):
                    yield FieldSlot(struct, field), payload
