"""What a compiler's stand-in runs on Windows, which has no shell for the script in wrappers.py.

It is started for each compilation, so it imports nothing of memshift's.
"""

import os
import re
import subprocess
import sys

_SOURCE = re.compile(r"\.(?:c|cc|cp|cpp|cxx|c\+\+|ixx|cppm|ccm|cxxm|mpp)\Z", re.IGNORECASE)
_OTHER_INPUT = re.compile(r"\A(?:@|-\Z)|\.(?:o|obj|a|lib|s|i)\Z", re.IGNORECASE)
_NO_LINK = re.compile(r"[-/](?:c|E|EP|P|Zs)|-(?:S|M|MM|r|fsyntax-only|-?print-.*|-version)")


def run(compiler: str, path: str, include: str, libraries: list[str], folder: str) -> int:
    words = sys.argv[1:]
    with open(os.path.join(folder, "commands", str(os.getpid())), "ab") as record:
        fields = (str(len(words)), os.getcwd(), compiler, *words)
        record.write(b"".join(os.fsencode(field) + b"\0" for field in fields))
    sources = [word for word in words if _SOURCE.search(word) and word[0] != "-"]
    with open(os.path.join(folder, "log"), "ab") as log:
        log.write(b"".join(os.fsencode(os.path.basename(each)) + b"\n" for each in sources))
    if (sources or any(map(_OTHER_INPUT.search, words))) and not any(
        map(_NO_LINK.fullmatch, words)
    ):
        # What follows /link is for Microsoft's linker alone.
        end = next((at for at, word in enumerate(words) if word[1:] == "link"), len(words))
        words[end:end] = libraries
    variables = {
        name: os.pathsep.join(filter(None, (os.environ.get(name), include)))
        for name in ("CPATH", "INCLUDE")
    }
    return subprocess.call([compiler, *words], env=os.environ | variables | {"PATH": path})
