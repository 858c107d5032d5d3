"""Reports and findings to build plans and results from."""

from memshift.core.model import AllocationReport, ArrayReport, Finding

WRITTEN = Finding("src/save.c", 40, "written-whole", "it is written", "Write each part.", column=3)
GROWN = Finding("src/in.c", 7, "outside-free", "getline may resize it", "Leave it.", sites=2)
WAVE = ArrayReport("Wave.data", "wave.h", 1, "convertible", accesses=2500, allocations=1, frees=2)
PAGE = ArrayReport("Page.bytes", "page.h", 4, "blocked", blockers=(WRITTEN,))
MOVED = AllocationReport("a.c", 1, "load", "malloc", "convertible")
STAYS = AllocationReport("src/in.c", 5, "read_line", "malloc", "blocked", (GROWN,))
