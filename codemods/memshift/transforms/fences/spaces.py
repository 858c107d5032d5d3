"""Whether a pointer leads to a work-group's own memory."""

from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import outline_of, routine_of
from memshift.transforms.device.sources import is_parameter
from memshift.transforms.device.syntax import (
    LOCAL,
    base_name,
    declaration_of,
    expression_from,
    opener_after,
    statement_start,
    type_before,
)
from memshift.transforms.device.tokens import Token, texts


def may_point_to_local(corpus: Corpus, pointer: Token) -> bool:
    """Through assignments, callers, macros and typedefs."""
    names = [pointer] if pointer else []
    for name in names:
        declaration = declaration_of(name)
        if declaration and any(_means_local(corpus, word) for word in type_before(declaration)):
            return True
        bases = (base_name(value) for value in _values(corpus, name, declaration))
        names += (base for base in dict.fromkeys(bases) if base and base not in names)
    return False


def _values(corpus: Corpus, name: Token, declaration: Token) -> list[list[Token]]:
    same = (t for t in outline_of(name.piece).named[name.text] if t.next.text == b"=")
    assigned = (t for t in same if t.previous.text != b"*" or t is declaration)
    values = [expression_from(t.next.next) for t in assigned if declaration_of(t) is declaration]
    if (routine := routine_of(name)) and is_parameter(name):
        index = routine.parameter_names.index(name.text)
        calls = (opener_after(use).items() for use in corpus.linked_uses(routine))
        values += (argument for call in calls for argument in call[index:][:1])
    return values


def _means_local(corpus: Corpus, word: Token) -> bool:
    macros = corpus.reached_from(corpus.macros(word))
    mentions = corpus.mentions(word.text, corpus.visible(word.piece)) if word.is_name else ()
    ends = (statement_start(t).through(t) for t in mentions if t.next.text == b";")
    typedefs = (words for words in map(texts, ends) if words[0] == b"typedef")
    meanings = ([word.text], *(texts(macro.body) for macro in macros), *typedefs)
    return any(not LOCAL.isdisjoint(words) for words in meanings)
