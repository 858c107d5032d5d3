"""The command line's options for device code."""

import argparse


def add_kernel_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("device code").add_argument
    add("--fences", action="store_true", help="update fence calls, and apply their markers")
    add("--respell", action="store_true", help="--fences, and also rename pure aliases")
    add("--cl-std", metavar="VERSION", help="how the host builds OpenCL kernels, such as CL2.0")
    add("--pack-local", action="store_true", help="fuse each kernel's local arguments into one")
    add(
        "--show-instructions",
        metavar="TARGET",
        help="show each fence change's instructions for this target, such as gfx90a or sm_80",
    )
    add(
        "--allow-unverified",
        action="store_true",
        help="also write changes to device code that no compiler could check",
    )
