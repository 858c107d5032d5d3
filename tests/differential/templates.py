"""From a recipe to the C definitions that its entry function reaches.

In an idiom's text, `$word` and `$word(a, b)` expand like macros, with `$1` and `$2` for the
arguments. `@name` is a global name, which takes the program's prefix, and `@@name` defines it.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from differential.catalog import LAYERS

_WORD = re.compile(r"\$([A-Za-z_]+)")
_NAME = re.compile(r"@@?(\w+)")
_DECLARATION = re.compile(r"#|typedef |enum |(struct|union) @@\w+ \{")


@dataclass(frozen=True)
class Definition:
    layer: str
    text: str
    uses: frozenset[str]
    names: frozenset[str]
    is_declaration: bool
    """A type or a macro, as opposed to a function or a variable."""

    @property
    def is_function(self):
        return not self.is_declaration and self.text.endswith("}")

    @property
    def prototype(self):
        if self.is_function:
            return self.text.partition("\n{")[0] + ";"
        return f"extern {self.text.partition(' = ')[0].rstrip(';')};"


class Source:
    """One program's text. Without a prefix its entry is `main`."""

    def __init__(self, recipe, prefix=""):
        self.recipe, self._prefix = recipe, prefix
        self._words = {key: text for each in recipe.idioms for key, text in each.words.items()}
        calls = (
            _expand(step.idiom.call, self._words | {"length": str(step.length)})
            for step in recipe.steps
        )
        self._words |= {"steps": "\n".join(calls), "first_length": str(recipe.length)}
        self._words["members"] = "\n".join(dict.fromkeys(each.members for each in recipe.idioms))
        self._entry = self._words["entry"].removeprefix("@")

    @property
    def entry(self):
        return self._spell(self._entry)

    def render(self, template):
        return _NAME.sub(lambda found: self._spell(found[1]), _expand(template, self._words))

    @cached_property
    def definitions(self):
        """Each after those that it uses."""
        templates, ordered, seen = self._templates(), [], set()

        def visit(name):
            if name not in templates or templates[name] in seen:
                return
            layer, text = templates[name]
            seen.add(templates[name])
            for used in _NAME.findall(text):
                visit(used)
            ordered.append(self._definition(layer, text))

        visit(self._entry)
        return ordered

    def _templates(self):
        found = {}
        for each in self.recipe.idioms:
            for layer in LAYERS:
                for block in getattr(each, layer).split("\n\n"):
                    text = _expand(block, self._words).strip()
                    found |= dict.fromkeys(re.findall(r"@@(\w+)", text), (layer, text))
        return found

    def _definition(self, layer, text):
        names = frozenset(map(self._spell, re.findall(r"@@(\w+)", text)))
        uses = frozenset(map(self._spell, _NAME.findall(text))) - names
        is_declaration = bool(_DECLARATION.match(text))
        return Definition(layer, _tidy(self.render(text)), uses, names, is_declaration)

    def _spell(self, name):
        if not self._prefix:
            return "main" if name == self._entry else name
        return (self._prefix.upper() if name.isupper() else self._prefix) + name


def _expand(text, words):
    while found := _WORD.search(text):
        arguments, end = _arguments(text, found.end())
        body = words[found[1]]
        for number, argument in enumerate(arguments, 1):
            body = body.replace(f"${number}", argument)
        text = text[: found.start()] + body + text[end:]
    return text


def _arguments(text, start):
    """The arguments in the parentheses at `start`, if there are any, and where they end."""
    if not text.startswith("(", start):
        return [], start
    arguments, depth, begin = [], 0, start + 1
    for position in range(start, len(text)):
        depth += {"(": 1, ")": -1}.get(text[position], 0)
        if depth == 0 or (depth == 1 and text[position] == ","):
            arguments.append(text[begin:position].strip())
            begin = position + 1
        if depth == 0:
            return arguments, position + 1
    raise ValueError(f"unclosed parenthesis in: {text[start:]}")


def _tidy(text):
    """Indent by braces, and drop the lines that an empty word left behind."""
    lines, depth = [], 0
    for line in filter(None, map(str.strip, text.splitlines())):
        line = re.sub(r"(vec|char) \* (?=[\w*])", r"\1 *", line)
        indent = 0 if line[0] == "#" else depth - (line[0] == "}")
        lines.append("    " * indent + line)
        depth += line.count("{") - line.count("}")
    return "\n".join(lines)
