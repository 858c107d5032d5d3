"""What LeakSanitizer reports from all the processes of a test run."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

_OPTIONS = (
    # A leak must not fail a test, and with that setting a handled crash would not either.
    "exitcode=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:allocator_may_return_null=1"
    # A stale pointer hides a leak on one side and not on the other.
    ":use_stacks=0:use_registers=0:detect_leaks=1"
)
# A leaked header's payload is an indirect leak, so converting what leaks adds no direct one.
_DIRECT_LEAK = re.compile(r"^Direct leak of \d+ byte\(s\) in (\d+) object.*((?:\n +#.*)*)", re.M)
_FUNCTION = re.compile(r"#\d+ \S+ in (\S+)")
# It then ends the program with our exit code, so that a test passes without having run.
_BREAKDOWN = re.compile(r"LeakSanitizer(?: has encountered a fatal| failed to|: CHECK failed)")
_OTHER_ERROR = re.compile(r"ERROR: (?!LeakSanitizer: detected memory leaks)(\w+Sanitizer.*)")


@dataclass(frozen=True)
class Leaks:
    blocks: Counter[str]
    """By the calls that allocated them."""
    errors: tuple[str, ...]
    """From a sanitizer that the project's own flags turn on, whose exit status we have muted."""
    breakdown: str = ""
    """What LeakSanitizer said if it could not run."""


def leak_environment(reports: Path | None) -> dict[str, str]:
    """Programs report into the folder `reports`. With None they look for no leak."""
    options = f'{_OPTIONS}:log_path="{reports}/report"' if reports else "detect_leaks=0"
    return {"LSAN_OPTIONS": f"{os.environ.get('LSAN_OPTIONS', '')}:{options}"}


def read_leaks(reports: Path) -> Leaks:
    blocks: Counter[str] = Counter()
    errors: list[str] = []
    breakdown = ""
    for report in sorted(reports.iterdir()):
        text = report.read_text(errors="replace")
        if _BREAKDOWN.search(text):
            breakdown = text.strip()
        for count, stack in _DIRECT_LEAK.findall(text):
            blocks[" < ".join(_FUNCTION.findall(stack)[:6])] += int(count)
        errors += _OTHER_ERROR.findall(text)
    return Leaks(blocks, tuple(errors), breakdown)
