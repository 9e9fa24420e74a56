"""Which operations write, which need `confirm_danger`, and why."""

from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from ravensport.model.exchange.danger import Danger, folded, rule_matcher
from ravensport.model.exchange.request import Request
from ravensport.model.manifest.model import DangerRules
from ravensport.model.problems import Location, shorten
from ravensport.model.stored_spec import OperationOutline
from ravensport.specs.explorer.endpoints import EndpointFinder
from ravensport.specs.openapi.effects import acts_as, only_reads
from ravensport.specs.openapi.model import SpecOperation


class OperationDanger(Danger):
    def __init__(self, rules: DangerRules) -> None:
        super().__init__(rules.operations, rules.path_patterns)
        self._excepted = {_name(rule) for rule in rules.excepted}

    def writes(self, operation: SpecOperation, path: str = "") -> bool:
        """`path` is the one that a call sends."""
        return not (operation.is_read and (only_reads(operation) or self._is_excepted(operation, path)))

    def of(self, operation: SpecOperation, path: str = "") -> str | None:
        """Why the operation is destructive, if it is."""
        if operation.graphql:
            destroys = operation.graphql.destroys and not self._is_excepted(operation, "")
            return self.stated(operation) or ("its name says that it destroys" if destroys else None)
        if self._is_excepted(operation, path):
            return self.stated(operation) or self.of_template(operation.method, "")
        return self.stated(operation) or self.of_template(
            acts_as(operation), f"{operation.path} {unquote(path)}"
        )

    def stated(self, operation: SpecOperation) -> str | None:
        """The operator's own reason."""
        key = operation.key
        names: tuple[str, ...] = (
            (folded(key), _name(key), operation.operation_id.lower()) if self.reasons else ()
        )
        if names and operation.graphql and not operation.is_read:
            names += (folded(key.partition("#")[0]),)
        return next(filter(None, map(self.reasons.get, names)), None)

    def stated_of_each(self, operations: Mapping[str, SpecOperation]) -> dict[str, str]:
        """By key, for those that have one."""
        every = operations.items() if self.reasons else ()
        return {key: reason for key, operation in every if (reason := self.stated(operation))}

    def of_call(self, operation: SpecOperation, request: Request, endpoints: EndpointFinder) -> str | None:
        if operation.graphql:  # They all share one path, and no value can turn one into another.
            return self.of(operation)
        method, path = request.method, request.path
        reason = self.stated(operation) or self.marks(method, path) or self.of(operation, path)
        # Another operation counts by its own words: those of the path are judged above.
        others = (found for found in endpoints.reached_by(method, path) if found is not operation)
        return reason or next(filter(None, map(self.of, others)), None)

    def write_reached(
        self, operation: SpecOperation, request: Request, endpoints: EndpointFinder
    ) -> SpecOperation | None:
        """The operation if it writes, or else one that does and that a value in its path leads to."""
        if self.writes(operation, request.path):
            return operation
        may_lead_on = operation.parameters and not operation.graphql
        reached = endpoints.reached_by(request.method, request.path) if may_lead_on else ()
        return next((found for found in reached if self.writes(found, request.path)), None)

    def _is_excepted(self, operation: SpecOperation, path: str) -> bool:
        """By name, or by its own path with some values filled in."""
        if not self._excepted.isdisjoint((_name(operation.key), operation.operation_id.lower())):
            return True
        return bool(path) and any(
            method == operation.method.lower()
            and rule_matcher(_name(operation.path))(filled) is not None
            and rule_matcher(filled)(path.lower().rstrip("/")) is not None
            for method, _, filled in (rule.partition(" ") for rule in self._excepted)
        )


def idle_rules(
    rules: DangerRules | None, operations: Mapping[str, OperationOutline]
) -> Iterator[tuple[Location, str]]:
    """Those that name none of the operations, and what to say."""
    if not (rules and operations):
        return
    names = {_name(name) for key, found in operations.items() for name in (key, found.operation_id)}
    written: list[tuple[Location, str, str]] = [
        *((("operations", rule), rule, "guards") for rule in rules.operations),
        *((("except", number), rule, "passes") for number, rule in enumerate(rules.excepted)),
    ]
    for at, rule, verb in written:
        method, _, path = _name(rule).partition(" ")
        if _name(rule) not in names and not any(
            name.startswith(f"{method} ") and rule_matcher(name.partition(" ")[2])(path) for name in names
        ):
            yield ("danger", *at), f"No operation is called '{shorten(rule)}', so this rule {verb} nothing."


def _name(key: str) -> str:
    """A rule need not know that the spec lets a value span segments."""
    return folded(key).replace("{+}", "{}")
