"""The text behind a site, and what can keep it from being edited."""

import re

from memshift.analysis.allocators.family import FamilyUse
from memshift.analysis.allocators.scene import Scene
from memshift.analysis.arrays.target import Hazard
from memshift.core.model import Edit
from memshift.facts import Site


def locate(scene: Scene, site: Site, *names: str) -> Edit | None:
    """The token, as an edit that changes nothing."""
    for path, offset in ((site.spelled_path, site.spelled_offset), (site.path, site.offset)):
        token = scene.tree[path].token_at(offset) if path in scene.tree else None
        if token and token.start == offset and token.text.decode(errors="replace") in names:
            return Edit(path, scene.tree[path].start_with_std(offset), token.end, token.text)
    return None


def token_of(scene: Scene, use: FamilyUse) -> Edit | None:
    return locate(scene, use.site, use.written, use.name)


def obstacle(scene: Scene, site: Site, *names: str) -> Hazard | None:
    token, name = locate(scene, site, *names), names[0]
    if token is None:
        message = f"`{name}` has to change here, and is pasted together or spelled by outside code"
        return Hazard("macro-conflict", site, message)
    if scene.is_kept(site.path, site.offset) or scene.is_kept(token.path, token.start):
        return Hazard("kept", site, f"this `{name}` would have to change, and is to be left alone")
    if _is_redefined(scene, token):
        message = f"`{name}` is a macro in another configuration, which a new name would bypass"
        return Hazard("macro-conflict", site, message)
    return None


def obstacle_to(scene: Scene, use: FamilyUse) -> Hazard | None:
    return obstacle(scene, use.site, use.written, use.name)


def _is_redefined(scene: Scene, token: Edit) -> bool:
    """`#define strdup _strdup` is only another spelling, and does not count."""
    tree = scene.tree
    around = tree.macros.containing(token.path, token.start)
    if around and around.name == token.text:
        return False
    for macro in tree.macros.named(token.text):
        text = tree[macro.path]
        is_alias = all(word.lstrip(b"_") == token.text for word in macro.words)
        undone = re.search(rb"#\s*undef\s+%b\b" % token.text, tree[token.path].code[: token.start])
        is_later = macro.path == token.path and macro.start > token.start
        is_dead = any(branch.dead for branch in tree.branches_at(text.path, macro.start))
        is_bypassed = (
            tree[token.path].token_at(token.end).text != b"(" and macro.parameters is not None
        )
        is_seen = macro.path in tree.included_by(token.path) and not (undone or is_later or is_dead)
        if is_seen and not (is_alias or is_bypassed):
            return True
    return False
