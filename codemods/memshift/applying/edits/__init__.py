"""Changes become new file contents, a patch, or files on disk."""

from memshift.applying.edits.merge import apply_changes, apply_edits, merge_changes
from memshift.applying.edits.patch import make_patch
from memshift.applying.edits.places import check_writable
from memshift.applying.edits.write import write_files

__all__ = [
    "apply_changes",
    "apply_edits",
    "check_writable",
    "make_patch",
    "merge_changes",
    "write_files",
]
