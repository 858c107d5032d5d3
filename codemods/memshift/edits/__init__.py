"""Changes become new file contents, a patch, or files on disk."""

from memshift.edits.merge import apply_changes, conflicts
from memshift.edits.patch import make_patch
from memshift.edits.write import check_writable, write_files

__all__ = ["apply_changes", "check_writable", "conflicts", "make_patch", "write_files"]
