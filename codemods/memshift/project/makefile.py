"""Enough of make's language to read variables and rules, without running anything."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

_ASSIGNMENT = re.compile(r"(?:(?:export|override)\s+)*([\w.@-]+)\s*([:+?!]*)=\s*(.*)")
_RULE = re.compile(r"([^:=]+?)\s*::?(?!=)([^;]*);?(.*)")
_INCLUDE = re.compile(r"[-s]?include\s+(.*)")
_INNERMOST_REFERENCE = re.compile(r"\$(?:\(([^()$]*)\)|\{([^{}$]*)\})")
_LONGEST_EXPANSION = 1 << 20
_DEEPEST_EXPANSION = 20


class Makefile:
    """Conditions are not evaluated: `variables` has every branch, `certain` none."""

    def __init__(self, root: Path, path: str) -> None:
        self.folder = posixpath.dirname(path)
        self.variables: dict[str, str] = {}
        self.certain: dict[str, str] = {}
        self.prerequisites: dict[str, list[str]] = defaultdict(list)
        self.recipes: dict[str, list[str]] = defaultdict(list)
        self._root = root
        self._read: set[Path] = set()
        top = posixpath.relpath(".", self.folder or ".")
        self._predefined = dict.fromkeys(("srcdir", "builddir", "CURDIR", "PWD"), ".")
        self._predefined |= dict.fromkeys(("top_srcdir", "top_builddir"), top)
        self._parse(root / path, conditional=False)

    def expand(self, text: str, certain: bool = False) -> str:
        """What cannot be known, such as the output of `$(shell ...)`, becomes a NUL."""
        variables = (self.certain if certain else self.variables) | self._predefined
        for _ in range(_DEEPEST_EXPANSION):
            text, count = _INNERMOST_REFERENCE.subn(
                lambda found: self._value(found[1] or found[2] or "", variables), text
            )
            if not count or len(text) > _LONGEST_EXPANSION:
                break
        return text

    def _value(self, reference: str, variables: dict[str, str]) -> str:
        function, _, rest = reference.partition(" ")
        if rest:
            first, _, words = rest.partition(",")
            if function in ("wildcard", "sort", "strip", "abspath", "realpath"):
                return rest
            if function == "addprefix":
                return _each(words, lambda word: first.strip() + word)
            if function == "addsuffix":
                return _each(words, lambda word: word + first.strip())
            if function == "patsubst" and "," in words:
                new, _, words = words.partition(",")
                return _substituted(words, first.strip(), new.strip())
            return words if function in ("filter", "filter-out") else "\0"
        name, _, substitution = reference.partition(":")
        value = variables.get(name, "")
        if "=" not in substitution or "$" in value:
            return value
        old, new = (s if "%" in substitution else "%" + s for s in substitution.split("=", 1))
        return _substituted(value, old, new)

    def _parse(self, path: Path, conditional: bool) -> None:
        if path in self._read or not path.is_file():
            return
        self._read.add(path)
        depth = int(conditional)
        targets: list[str] = []
        for line in self._lines(path):
            statement = re.sub(r"(?<!\\)#.*", "", line).strip()
            if line.startswith("\t") and targets:
                for target in targets:
                    self.recipes[target].append(line.strip())
            elif re.match(r"if(?:n?eq|n?def)?\b", statement):
                depth += 1
            elif re.match(r"endif\b", statement):
                depth = max(0, depth - 1)
            elif assignment := _ASSIGNMENT.fullmatch(statement):
                targets = []
                self._assign(assignment[1], assignment[2], assignment[3], conditional=depth > 0)
            elif include := _INCLUDE.fullmatch(statement):
                # The words inside a call that is left over, such as `foreach`, are no includes.
                for name in self.expand(include[1]).partition("$")[0].split():
                    if "\0" not in name:
                        self._parse((self._root / self.folder / name).resolve(), depth > 0)
            elif rule := _RULE.fullmatch(statement):
                targets = self.expand(rule[1]).split()
                for target in targets:
                    self.prerequisites[target].append(rule[2])
                    self.recipes[target].append(rule[3])

    def _lines(self, path: Path) -> Iterator[str]:
        text = path.read_text("utf-8-sig", "surrogateescape")
        here = posixpath.relpath(path.parent, self._root / self.folder)
        text = re.sub("%reldir%|%D%", lambda _: here, text)
        yield from re.sub(r"\\\n\s*", " ", text).split("\n")

    def _assign(self, name: str, operator: str, value: str, conditional: bool) -> None:
        for variables in (self.variables,) if conditional else (self.variables, self.certain):
            if operator == "!" or (operator == "?" and name in variables):
                continue
            earlier = variables.get(name, "")
            new = value.replace(f"$({name})", earlier).replace(f"${{{name}}}", earlier)
            adds = operator == "+" or (conditional and new == value)
            variables[name] = f"{earlier} {new}".strip() if adds else new


def _substituted(words: str, old: str, new: str) -> str:
    pattern = re.compile(re.escape(old).replace("%", "(.*)", 1) if "%" in old else "(?!)()")
    return _each(words, lambda w: new.replace("%", m[1]) if (m := pattern.fullmatch(w)) else w)


def _each(words: str, change: Callable[[str], str]) -> str:
    return " ".join(map(change, words.split()))
