"""The Win32 calls that Python's library lacks. Only Windows can import this."""

import sys

assert sys.platform == "win32"

import msvcrt  # noqa: E402
from ctypes import WinDLL, WinError, byref, c_size_t, c_uint64, get_last_error, sizeof  # noqa: E402
from ctypes.wintypes import HANDLE  # noqa: E402

CREATE_SUSPENDED = 0x4
_KILL_ON_JOB_CLOSE, _EXTENDED_LIMITS, _ALL_ACCESS = 0x2000, 9, 0x1FFFFF
_FAIL_IMMEDIATELY, _EXCLUSIVE, _LOCK_VIOLATION = 0x1, 0x2, 33

_kernel = WinDLL("kernel32", use_last_error=True)
_native = WinDLL("ntdll")
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = HANDLE


def _checked(result: int | None) -> int:
    if not result:
        raise WinError(get_last_error())
    return result


class Job:
    """A process with all that it starts. They end with the job, and so with us."""

    def __init__(self, suspended: int) -> None:
        """The process goes on once it is in the job."""
        self._handle = HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        limits = (c_uint64 * 18)(0, 0, _KILL_ON_JOB_CLOSE)  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        size = sizeof(limits)
        _checked(_kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, limits, size))
        process = HANDLE(_checked(_kernel.OpenProcess(_ALL_ACCESS, False, suspended)))
        try:
            _checked(_kernel.AssignProcessToJobObject(self._handle, process))
        finally:
            _native.NtResumeProcess(process)
            _kernel.CloseHandle(process)

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._handle, 1)

    def close(self) -> None:
        _kernel.CloseHandle(self._handle)


def try_lock(descriptor: int, exclusive: bool) -> bool:
    """False if another process holds it."""
    flags = _FAIL_IMMEDIATELY | _EXCLUSIVE * exclusive
    from_start = (c_size_t * 4)()  # OVERLAPPED
    handle = HANDLE(msvcrt.get_osfhandle(descriptor))
    is_locked = _kernel.LockFileEx(handle, flags, 0, 1, 0, byref(from_start))
    return bool(is_locked) or (get_last_error() != _LOCK_VIOLATION and bool(_checked(is_locked)))
