"""Files in UTF-16, as Windows's editors save them."""

import codecs

_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def wide_encoding(data: bytes) -> str | None:
    """Only that of a file which has its mark, and which converting would give back whole."""
    encoding = _MARKS.get(data[:2])
    if encoding is None or len(data) % 2 or data.startswith(codecs.BOM_UTF32_LE):
        return None
    return encoding


def as_utf8(data: bytes) -> bytes:
    """With its mark, from which every compiler can tell the encoding. Other bytes stay."""
    encoding = wide_encoding(data)
    return (
        data.decode(encoding, "surrogatepass").encode(errors="surrogatepass") if encoding else data
    )


def as_wide(data: bytes, encoding: str) -> bytes:
    return data.decode(errors="surrogatepass").encode(encoding, "surrogatepass")
