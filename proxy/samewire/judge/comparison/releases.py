"""Binds the names of assets that a release has changed, as from `app.3f9a1c.js` to `app.b82e07.js`.

Two names are one asset's if they differ only in the hashes and build ids in their paths, and the version in a query.
"""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from samewire.bodies.values import Tree
from samewire.judge.comparison.context import Position
from samewire.judge.explanation import Reason
from samewire.judge.values import binding_key
from samewire.model.lazy import regex
from samewire.model.randomness import has_degenerated
from samewire.model.shapes import UUID, is_plain_words, reads_like_words
from samewire.model.tags import PATTERN as TAG
from samewire.vault.find.assets import is_asset

_IMAGES = "png|jpe?g|gif|svg|ico|webp|avif"
IMAGE = regex(rf"\.(?:{_IMAGES})\Z")
_LINK = regex(rf"(?<![\w@~.%/-])((?:{TAG}|[\w@~.%/-]++)++)(\?(?:{TAG}|[\w.%=&+~-]++)++)?")
_FILE = regex(rf"[./](?:[cm]?js|css|wasm|woff2?|[ot]tf|eot|{_IMAGES})(?:\.\w+)?(?![\w(./-])")  # or `/css.php`
_BUILT = regex(r"\b(?:static|assets|dist|build)/(?!.*upload)")
_IN_PATH = regex(  # a folder, eight characters of base64 before the extension, or a part of the file's name
    rf"({TAG}|(?<![^/])(?=[\w-]*[\dA-Z])[\w-]{{6,}}(?=/)|(?<![^/.-])[\w-]{{8}}(?=\.[a-z\d]+(?:\.map)?\Z)"
    r"|(?<![^/._~-])(?=[a-z]*[\dA-Z]|[a-f]+\.)[A-Za-z\d]{6,}(?=\.))"
)
_VERSION = r"(?:(?<=\?)|(?<=[?&]v=)|(?<=[?&](?:ver|rev)=)|(?<=[?&]version=))[\w.%+~-]++(?!=)"
_IN_QUERY = regex(rf"({TAG}|{_VERSION}|(?<==)(?!\d{{1,9}}\b)[\da-f]{{8,}}\b)")
# A loader may put names together, as in `{7:"3f9a1c",9:"b82e07"}[e]+".js"`.
_TABLE_OF_CHUNKS = regex(r"""\{([^{}]++)\}\)?\[\w+\]\)?\s*\+\s*["'][\w.]*\.(js|css)["']""")
_CHUNK = regex(rf"""([\w"'./~-]++:\s*["'])({TAG}|\w{{6,}})""")
_HEX_OR_TIME = regex(r"(?=.*[a-f])(?=.*\d)[\da-f]+|[a-z]*1\d{9}(?:\d{3})?")
_NUMBERED = regex(r"[^<]*\d")  # a version such as `3.1.0`, and no tag


class _Name(NamedTuple):
    path: str
    query: str
    hashes: list[str]  # in the path
    versions: list[str]  # in the query


@lru_cache(maxsize=8)  # a browser fetches the same large script again and again
def _names_in(text: str, is_script: bool = False) -> dict[str, list[_Name]]:
    """Returns the names in a text, by what no release changes in them. `is_script`: the text is a script's address."""
    found: dict[str, list[_Name]] = defaultdict(list)
    likely = text if is_script else " ".join(filter(_FILE.search, text.split('"')))
    for path, query in dict.fromkeys(_LINK.findall(likely)):
        if (is_script or _FILE.search(path)) and not UUID.search(path):
            parts, parameters = _IN_PATH.split(path), _IN_QUERY.split(query)
            found["*".join(parts[::2] + parameters[::2])].append(_Name(path, query, parts[1::2], parameters[1::2]))
    for table, kind in _TABLE_OF_CHUNKS.findall(text):
        for key, mark in _CHUNK.findall(table):
            found[key + kind].append(_Name(key + mark, "", [mark], []))
    return found


def without_renamed(here: Position, old: str, new: str) -> tuple[str, str]:
    """Binds the renamed assets in two texts. Returns both with one placeholder for each such pair of names."""
    is_script = here.place[-2:] == ("script", "@src")
    live, pairs = _names_in(new, is_script), []
    for stem, ours in _names_in(old, is_script).items():
        theirs = live.get(stem, [])
        gone, come = [each for each in ours if each not in theirs], [each for each in theirs if each not in ours]
        pairs += [(a.path + a.query, b.path + b.query) for a, b in zip(gone, come, strict=False) if _bind(here, a, b)]
    for number, (before, after) in enumerate(sorted(pairs, reverse=True)):  # `?v=12` before `?v=1`
        old, new = old.replace(before, f"(asset {number})"), new.replace(after, f"(asset {number})")
    return old, new


def names_a_former_asset(here: Position, text: str) -> bool:
    """Says whether a live text still has a hash that the candidate has replaced elsewhere."""
    paths = (name.path for names in _names_in(text).values() for name in names)
    former = [path for path in paths if here.bindings.with_live_values(path) != path]
    for path in former:
        if here.is_used_later(path.rpartition("/")[2]):  # it may only have shared that hash, as its fetch will show
            _bind_files(here, path, path)
    return any(here.bindings.with_live_values(path) != path for path in former)


def _bind_files(here: Position, old: str, new: str) -> str:
    """Binds the last parts of two paths, since two files may share a hash in one release only. Returns the old one."""
    ours, theirs = old.rpartition("/")[2], new.rpartition("/")[2]
    if "<" in ours + theirs or not _FILE.search(ours) or not here.bindings.ids.pair(ours, theirs):
        return ""
    here.bindings.searched.add(ours)
    return ours


def _bind(here: Position, old: _Name, new: _Name) -> bool:
    """Binds two names, if a release may have changed all that differs. Later requests then use the new name."""
    ids, queries, link = here.bindings.ids, here.bindings.searched.queries, old.path + old.query
    hashes = [pair for pair in zip(old.hashes, new.hashes, strict=True) if pair[0] != pair[1]]
    versions = [pair for pair in zip(old.versions, new.versions, strict=True) if pair[0] != pair[1]]
    unnumbered = [pair for pair in versions if not all(map(_NUMBERED.match, pair))]
    if not all(_are_hashes(*pair) for pair in hashes + unnumbered):
        return False
    is_fetched = here.is_used_later(link.rpartition("/")[2])
    is_built = _BUILT.search(old.path) or {"script", "link"} & {*here.place[-2:]} or is_asset(here.context.old)
    if not (is_fetched or is_built) and any(IMAGE.search(old.path) or f"{mark}/" in old.path for mark, _ in hashes):
        return False  # it may be the picture or the folder of another record
    unbound, name = here.bindings.with_live_values(link), old.path.rpartition("/")[2]
    file = _bind_files(here, old.path, new.path) if any(mark in name for mark, _ in hashes) else ""
    for recorded, live in hashes + [pair for pair in versions if pair[0][0] == "<"]:
        before, after = (binding_key(mark) if mark[0] == "<" else mark for mark in (recorded, live))
        if before not in ids.live and after not in ids.recorded and recorded in unbound:
            ids.live[before], ids.recorded[after] = after, before  # even if all old runs gave the same
            here.bindings.searched.add(before)
        elif ids.live.get(before) != after and recorded not in file:
            return False
    if versions:
        queries[old.query] = (queries.get(old.query) or {}) | {old.path.lstrip("./"): new.query}
    return here.explain(Reason.ASSET_NAME, link, new.path + new.query, guess=not is_fetched)


def _are_hashes(*pair: str) -> bool:
    """Says yes for `3f9a1c` and `b82e07`, and no for `es2015` and `es2020`, a word, or a secret with a name."""
    if any(each[0] == "<" for each in pair):
        return all(":opaque" in each for each in pair)
    if has_degenerated(*pair) or any(map(is_plain_words, pair)):
        return False
    drawn = (sum(map(str.isalpha, each)) > 3 and not reads_like_words(each) for each in pair)
    return len(pair[0]) == len(pair[1]) and (any(map(_HEX_OR_TIME.fullmatch, pair)) or any(drawn))


def has_digest_of_renamed(key: str, old: dict[str, Tree], new: dict[str, Tree]) -> bool:
    """Says whether a key of a tag or an object is the `integrity` of an asset that has another name."""
    if key != "integrity" or not all(str(side.get(key)).startswith(("sha", "<")) for side in (old, new)):
        return False
    links = (" ".join(str(side.get(name)) for name in ("src", "href", "file")) for side in (old, new))
    ours, theirs = ([name[2:] for names in _names_in(each).values() for name in names] for each in links)
    return ours != theirs and not has_degenerated(str(old[key]), str(new[key]))
