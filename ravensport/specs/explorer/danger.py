"""Which operations need `confirm_danger`, and why."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from ravensport.model.exchange.danger import Danger, folded, rule_matcher
from ravensport.model.exchange.request import Request
from ravensport.model.manifest.model import DangerRules, Manifest
from ravensport.model.problems import Report, did_you_mean, shorten
from ravensport.specs.explorer.endpoints import EndpointFinder
from ravensport.specs.openapi.model import SpecOperation


class OperationDanger(Danger):
    def of(self, operation: SpecOperation) -> str | None:
        """Why the operation is destructive, if it is."""
        if operation.graphql and operation.is_read:
            return self.stated(operation)
        by_name = (
            "its name says that it destroys" if operation.graphql and operation.graphql.destroys else None
        )
        return self.stated(operation) or by_name or self.of_template(operation.method, operation.path)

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
        reason = self.of(operation) or self.of_request(request.method, request.path)
        if reason or not (request.is_write or self.reasons):
            return reason
        return next(filter(None, map(self.of, endpoints.reached_by(request.method, request.path))), None)


def check_explorer(
    specs: Collection[str], operations: Mapping[str, Sequence[str]], manifest: Manifest, report: Report
) -> None:
    """`operations` are its spec's, if they are known: by key, and each with its operationId first."""
    if (explorer := manifest.explorer) is None:
        return
    if explorer.spec not in specs:
        hint = did_you_mean(explorer.spec, specs) or " Store it first: `ravensport specs set NAME SPEC`."
        report.error("unknown-spec", ("explorer", "spec"), f"There is no spec '{explorer.spec}'.{hint}")
    for rule in idle_rules(explorer.danger, operations):
        message = f"No operation is called '{shorten(rule)}', so this rule guards nothing."
        report.warn("unknown-operation", ("explorer", "danger", "operations", rule), message)


def idle_rules(rules: DangerRules | None, operations: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Those that name none of the operations."""
    names = {_name(name) for key, (operation_id, *_) in operations.items() for name in (key, operation_id)}
    for rule in rules.operations if rules and operations else ():
        method, _, path = _name(rule).partition(" ")
        if _name(rule) not in names and not any(
            name.startswith(f"{method} ") and rule_matcher(name.partition(" ")[2])(path) for name in names
        ):
            yield rule


def _name(key: str) -> str:
    """A rule need not know that the spec lets a value span segments."""
    return folded(key).replace("{+}", "{}")
