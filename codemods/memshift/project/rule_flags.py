"""The flags that choose rules, on the command line and in a batch manifest."""

import argparse
from dataclasses import fields
from typing import Any

from memshift.project.options import Options


def options_from(arguments: argparse.Namespace) -> Options:
    names = {field.name for field in fields(Options)}
    return Options(**{name: value for name, value in vars(arguments).items() if name in names})


def _repeatable(destination: str, metavar: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "dest": destination, "metavar": metavar}


def _alignment(text: str) -> int | str:
    """What is no number goes on as text, to be judged with the same words as in the config."""
    try:
        return int(text, 0)
    except ValueError:
        return text


def add_rules(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("rules").add_argument
    add(
        "--array",
        **_repeatable("arrays", "STRUCT.FIELD[=NEW]"),
        help="convert this trailing array, and with NEW rename it; repeatable",
    )
    add("--all-arrays", action="store_true", help="convert every trailing array that can be")
    add(
        "--field",
        **_repeatable("fields", "STRUCT.FIELD"),
        help="move every allocation that this field or global can hold; repeatable",
    )
    add(
        "--reaching",
        **_repeatable("reaching", "GLOB"),
        help="move every allocation that reaches a call of these functions; repeatable",
    )
    add("--malloc", action="store_true", help="move the malloc family to the runtime")
    add(
        "--malloc-function",
        **_repeatable("malloc_functions", "GLOB"),
        help="--malloc, but only inside these functions; repeatable",
    )
    add(
        "--malloc-type",
        **_repeatable("malloc_types", "TYPE"),
        help="--malloc, but only for elements of this type; repeatable",
    )
    add("--round-buffers", action="store_true", help="round the sizes given to clCreateBuffer")
    add(
        "--layout",
        choices=("separate", "inline", "shifted"),
        help="give each array a block of its own (default), align it inside its header's block, "
        "or keep the struct and shift the whole object",
    )
    add("--break-abi", action="store_true", help="convert structs in public headers too")

    add = parser.add_argument_group("placement").add_argument
    add("--memory", choices=("aligned", "usm"), help="the heap to use (default: aligned)")
    add("--align", type=_alignment, metavar="N|page", help="a power of two (default: 128)")
    add("--profile", metavar="NAME", help="gpu-cache-line, opencl-zero-copy or metal")
    _add_kernel_rules(parser)


def _add_kernel_rules(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("device code").add_argument
    add("--fences", action="store_true", help="update fence calls, and apply their markers")
    add("--respell", action="store_true", help="--fences, and also rename pure aliases")
    add("--cl-std", metavar="VERSION", help="how the host builds OpenCL: CL2.0, say, or any")
    add("--pack-local", action="store_true", help="fuse each kernel's local arguments into one")
    add(
        "--show-instructions",
        metavar="TARGET",
        help="show each fence change's instructions for this target, such as gfx90a or sm_80",
    )
    add(
        "--allow-unverified",
        action="store_true",
        help="also write changes that no compiler could check",
    )
