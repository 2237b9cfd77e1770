"""Comparing and rewriting only propose. So a pairing can be tried, and two targets do not disturb each other."""

import copy
import json
import random
import uuid

from samewire.judge import make_plan
from samewire.judge.carrying.clock import ClockOffset
from samewire.judge.carrying.rewriting import rewrite
from samewire.judge.carrying.target import TargetState
from samewire.judge.comparison import Context, compare_events
from samewire.judge.operation import Operation
from samewire.model.results import Step
from samewire.rules import Subject
from support.paper import RECORDED_AT, ask, recorded, rules_of, say

RULES = rules_of("everywhere:\n  number: carry\n")


def rows(rng):
    return [{"id": str(uuid.UUID(int=rng.getrandbits(128))), "number": rng.randrange(99), "n": n} for n in range(4)]


def known(target):
    return copy.deepcopy([table.own for table in target.bindings.tables]), dict(target.pending)


def test_a_target_changes_only_by_adopting_and_each_target_carries_its_own_values():
    rng = random.Random(3)
    for _ in range(30):
        old = rows(rng)
        create, answer, read = recorded(
            [
                ask("POST /a").replace(exchange=1),
                say(old).replace(exchange=1),
                ask(f"GET /a/{old[0]['id']}").replace(exchange=2),
            ]
        )
        plan = make_plan([create, answer, read])
        operation = Operation(Step(1, "POST /a"), "POST /a", RULES.scope(Subject("POST", "/a")), create)
        for target in (TargetState(plan, RULES, {}), TargetState(plan, RULES, {})):
            new = rows(rng)[: rng.choice((3, 4))]
            context, before = Context(operation, target, answer, say(new), ClockOffset(0, 0, 0)), known(target)
            first, again = compare_events(context), compare_events(context)
            assert rewrite(read, operation, target, RECORDED_AT).event.target == read.target
            assert known(target) == before and first.mismatches == again.mismatches
            target.adopt(first.proposal)
            assert rewrite(read, operation, target, RECORDED_AT).event.target == f"/a/{new[0]['id']}", json.dumps(new)
