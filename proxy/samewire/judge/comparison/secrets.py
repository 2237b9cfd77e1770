"""Compares two tags. A secret that the daemon issues is new in each run, so it binds to the one in the same place."""

from samewire.bodies.values import Tree
from samewire.judge.carrying.bindings import Issue, Proposal
from samewire.judge.carrying.clock import SLACK
from samewire.judge.comparison.context import Position
from samewire.judge.explanation import Reason
from samewire.model.alphabets import BASE64, GROUPS
from samewire.model.lazy import regex
from samewire.model.places import PAGE, name_of
from samewire.model.tags import TAG, Tag, is_keyed, parse_tag, tags_in

_NAME_OF_A_DRAWN_SECRET = regex(r"(?i)refresh|key|secret|passw|code")
_ROTATION = regex(r"(?i)rotat|regenerat|reissue")
_CHALLENGES = (("header", "www-authenticate"), ("header", "authentication-info"))  # their nonces are always new
_LONGEST_SESSION_ID = 64


def are_same(here: Position, recorded: str, live: str) -> bool:
    """Says whether two tags stand for the same secret, or for two that are bound. They become so if both are new."""
    old, new, bindings = parse_tag(recorded), parse_tag(live), here.bindings
    if not old.resembles(new) and not (bindings.ids.live.get(old.id) == new.id and old.has_grown_into(new)):
        return False
    if old.signature:
        return old.id == new.id
    if old.id == new.id:
        return bindings.ids.pair(old.id, new.id)
    is_new = old.id not in bindings.ids.live
    if is_new and old.opaque and not _may_be_fresh(here, old):
        return False
    if bindings.ids.pair(old.id, new.id):
        if is_new:
            _note_issue(here, old, recorded, live)
    elif (old.id, new.id) not in bindings.renewals.coinciding and not _bind_coinciding(here, old, new):
        return False
    has_claims = old.id in here.context.old.claims  # which are compared, so it is no guess
    return here.explain(Reason.SECRET, recorded, live, guess=is_new and not is_keyed(old.id) and not has_claims)


def bind_grown(bindings: Proposal, old: Tree, new: Tree) -> None:
    """Binds each secret that was just reported as longer, so that replay goes on with it, and reports it only once."""
    ours, theirs = (tags_in(each) if isinstance(each, str) else [] for each in (old, new))
    for was, now in zip(ours, theirs, strict=True) if len(ours) == len(theirs) else ():
        if was.has_grown_into(now):
            bindings.ids.pair(was.id, now.id)


def _may_be_fresh(here: Position, opaque: Tag) -> bool:
    """Says whether a value that only looks secret is a cursor, a new id, or used later. Any other may be a checksum."""
    is_used = here.context.target.usage.used_after(opaque.id, here.context.exchange) or here.place in _CHALLENGES
    name = name_of(here.key_place)
    if PAGE in here.place and not name.startswith(("@", "#")):  # a field that is posted from one page is fresh on all
        if is_used:
            here.bindings.ids.cursor_places["", (name,)] = True
        is_used = ("", (name,)) in here.bindings.ids.cursor_places
    return here.is_cursor(opaque.id) or here.may_be_new_id or is_used or here.is_latest_state(opaque.id)


def sign_a_state(here: Position, old: dict[str, Tree], new: dict[str, Tree]) -> bool:
    """Binds the checksums of two objects that a client sends back whole, although a default rule calls them `exact`.

    Unlike a file's `{"id": 7, "checksum": ...}`, a state holds an object. Outside a page, that must differ too.
    """
    ours, theirs, rule = old["checksum"], new.get("checksum"), here.context.rule_at(here.place)
    are_tags = all(isinstance(each, str) and TAG.fullmatch(each) for each in (ours, theirs))
    if ours == theirs or not are_tags or not (rule and rule.is_default):
        return False
    has_data = any(isinstance(each, dict) and (PAGE in here.place or each != new.get(key)) for key, each in old.items())
    is_state = has_data and here.context.target.usage.used_after(" ".join(old), 1)
    return (is_state or here.is_latest_state(parse_tag(ours).id)) and are_same(here, ours, new["checksum"])


def _note_issue(here: Position, old: Tag, recorded: str, live: str) -> None:
    context, issues = here.context, here.bindings.renewals.issues
    issues[old.id] = Issue(context.exchange, hash(context.operation.request.text()), context.offset)
    if is_keyed(old.id) and old.id not in context.old.claims:
        here.explain(Reason.UNCOMPARED_SECRET, recorded, live, guess=True)


def _bind_coinciding(here: Position, old: Tag, new: Tag) -> bool:
    """Binds a renewed token that equals the one before it on one side only, if the two came within two seconds.

    A token that is computed from the user and the time is the same when it is minted twice in one second.
    """
    context, ids, renewals = here.context, here.bindings.ids, here.bindings.renewals
    if not _may_coincide(here, old):
        return False
    repeats_in_recording, forerunner_of_live = old.id in ids.live, ids.recorded.get(new.id)
    if repeats_in_recording and forerunner_of_live:
        return False
    issue = renewals.issues.get(forerunner_of_live or old.id)
    if issue is None or not _renews(here, issue):
        return False
    apart = context.offset.now - issue.offset.now
    if not repeats_in_recording:  # so what counts is how far apart the two were in the replay
        apart += context.offset.least - issue.offset.most
    if apart > SLACK:
        return False
    renewals.coinciding[old.id, ids.live.get(old.id) or new.id] = True
    renewals.issues[old.id] = issue._replace(offset=context.offset)
    ids.live[old.id] = new.id
    ids.recorded[new.id] = forerunner_of_live or old.id
    return True


def _may_coincide(here: Position, old: Tag) -> bool:
    """Says whether a request may have renewed a secret here, and the secret may be signed with the time."""
    may_renew = here.context.operation.may_create or here.place[0] == "cookie"  # even a GET may renew a cookie
    if not may_renew or not here.context.secrets_sent or old.opaque or old.shape in ("uuid", "short", "number"):
        return False
    if old.shape == "jwt":
        return '"jti"' not in here.context.old.claims.get(old.id, "")  # that claim is another in each token
    if _NAME_OF_A_DRAWN_SECRET.search(name_of(here.key_place)) or _ROTATION.search(here.context.operation.label):
        return False
    has_parts = old.alphabet not in (*GROUPS, *BASE64)  # as in `user.time.signature`
    return has_parts or (here.place[0] == "cookie" and old.length > _LONGEST_SESSION_ID)


def _renews(here: Position, issue: Issue) -> bool:
    """Says whether this request repeats the one that got a secret, or carries a secret which that one got."""
    context = here.context
    if issue.request == hash(context.operation.request.text()):
        return True
    issues = (here.bindings.renewals.issues.get(secret) for secret in context.secrets_sent)
    return any(each and each.exchange == issue.exchange for each in issues)
