"""A Gitea with issues, a large pull request and a long log, read through a bridge as a model would."""

import base64
from dataclasses import dataclass
from itertools import product

import httpx

from tests.support.gateway import Bridge
from tests.support.reading_on import parts_from, result_id

BUDGET = 40_000
NEEDED = {"30 issues": 869, "50 issues": 869 * 50 // 30, "4 repositories": 105}
"""In tokens: an issue's number, title, state, labels and assignee; a repository's full name,
description and count of open issues."""

_REPOSITORIES = {
    "storefront": "The web shop, with its catalogue and checkout",
    "billing-service": "Invoices, refunds and payment webhooks",
    "mobile-app": "The iOS and Android client",
    "infrastructure": "Terraform modules and deployment scripts",
}
_PLACES = ["Checkout", "The search page", "CSV export", "Password reset", "The order history"]
_FAULTS = [
    *("times out behind a proxy", "ignores the user's time zone", "fails for names with accents"),
    *("is slow with many items", "shows a blank page in Safari", "loses its state after Back"),
    *("needs a clearer error message", "logs the wrong request id", "cannot be used by keyboard"),
    "returns 500 after the upgrade",
]
_BODY = "Steps: sign in, open the page and try twice.\n\nIt should work as documented, but it does not.\n" * 3


def characters(result):
    return len(result.text + result.notes)


def tokens(result):
    return len((result.text + result.notes).encode()) // 4


@dataclass
class Triage:
    bridge: Bridge
    repo: dict
    pull: int
    diff: str
    log: str

    def lists(self):
        return {
            "30 issues": self.bridge.call(self.repo, "list_issues"),
            "50 issues": self.bridge.call(self.repo | {"limit": 50}, "list_issues"),
            "4 repositories": self.bridge.call({"search": ",".join(_REPOSITORIES)}, "search_repos"),
        }

    def diff_parts(self):
        first = self.bridge.call(self.repo | {"number": self.pull, "part": "diff"}, "get_pull_request")
        return parts_from(first, self._read)

    def end_of_log(self):
        first = self.bridge.call(self.repo | {"path": "build.log"}, "read_file")
        return [first, self._read({"result_id": result_id(first), "offset": -1})]

    def _read(self, arguments):
        return self.bridge.call(arguments, "read_result")


def furnished(gitea, gateway, manifest):
    """Every issue has an assignee, and one or two labels."""
    api, repo = f"{gitea.url}/api/v1", f"/repos/{gitea.user}/storefront"
    log = "".join(
        f"12:{n // 600:02}:{n // 10 % 60:02} compiled src/module_{n:05}.ts in 41 ms\n" for n in range(36_000)
    )
    log += "error: the bundle is over its size limit\n"
    code = "".join(f"    total_{n:04} = price(basket, {n:4}) * tax_rate(zone)\n" for n in range(2800))
    headers = {"Authorization": f"token {gitea.token}"}
    with httpx.Client(base_url=api, headers=headers, trust_env=False, timeout=60) as direct:

        def post(path, **body):
            return direct.post(path, json=body).raise_for_status().json()

        for name, description in _REPOSITORIES.items():
            post("/user/repos", name=name, description=description, auto_init=name == "storefront")
        labels = [
            post(f"{repo}/labels", name=name, color="#cc3311")["id"] for name in ("bug", "needs triage")
        ]
        for n, (fault, place) in enumerate(product(_FAULTS, _PLACES)):
            issue = {"title": f"{place} {fault}", "body": _BODY, "labels": labels[: 1 + n % 2]}
            post(f"{repo}/issues", **issue, assignees=[gitea.user])
        post(f"{repo}/contents/build.log", content=base64.b64encode(log.encode()).decode())
        post(f"{repo}/contents/totals.py", content=base64.b64encode(code.encode()).decode(), new_branch="tax")
        pull = post(f"{repo}/pulls", title="Add tax to the totals", head="tax", base="main")["number"]
        diff = direct.get(f"{repo}/pulls/{pull}.diff").raise_for_status().text
    credentials = [{"kind": "header", "name": "Authorization", "prefix": "token ", "secret": gitea.token}]
    bridge = gateway.bridge(manifest, api, credentials=credentials)
    return Triage(bridge, {"owner": gitea.user, "repo": "storefront"}, pull, diff, log)
