"""A request, with all that the judge needs to judge its answers."""

from dataclasses import dataclass, field

from samewire.events import Event, Request
from samewire.model.needs import Need
from samewire.model.results import Step
from samewire.rules import Scope


@dataclass(slots=True)
class Operation:
    step: Step
    label: str  # the step's own, or that of a call or a message within the step
    scope: Scope  # the rules that apply to it
    request: Event  # as recorded; on a WebSocket it can be a message, and under `--state` a row
    hints: list[str] = field(default_factory=list)  # to be shown with any difference in its answer
    pause: tuple[str, bool] = "", False  # the hint about a dropped pause, and whether a write came before that
    stand_ins: list[Need] = field(default_factory=list)  # the credentials that it carried as untried stand-ins
    recorded_refusal: bool = False
    live_refusal: bool = False
    is_borrowed: bool = False  # it is a probe whose recorded answer is that of its source, and binds nothing
    is_late: bool = False  # it is a row that may land beside another step in the next run

    @property
    def path(self) -> str:
        return self.request.path if isinstance(self.request, Request) else ""

    @property
    def method(self) -> str:
        return self.request.method if isinstance(self.request, Request) else ""

    @property
    def may_create(self) -> bool:
        """Whether its answer may hold the ids of new things. Only a step's GET or HEAD may not."""
        return self.method not in ("GET", "HEAD") or self.request.sender == "daemon"
