"""A real GraphQL server on graphql-core, behind the recording upstream."""

import json
from pathlib import Path

import graphql

from tests.support.upstream import http_answer

TRACKER = Path(__file__).parents[1] / "specs/sources/tracker.graphql"
TOKEN = "tracker-secret-4f1c9e"


def serve_tracker(upstream, endpoint="/graphql", sdl=None):
    """Returns its issues, by id."""
    schema = graphql.build_schema(sdl or TRACKER.read_text())
    ada = {"__typename": "User", "id": "u1", "login": "ada", "apiToken": "hers"}
    issues = {"1": {"__typename": "Issue", "id": "1", "name": "First", "state": "OPEN", "author": ada}}

    def issue(_, id, **changes):
        if id not in issues:
            raise graphql.GraphQLError(f"There is no issue {id}.")
        issues[id] |= changes
        return issues[id]

    def create(_, input):
        number = str(len(issues) + 1)
        issues[number] = {"id": number, "state": "OPEN", **input}
        return {"issue": issues[number]}

    root = {
        "issue": issue,
        "issues": lambda _, limit, **__: {
            "nodes": [*issues.values()][:limit],
            "pageInfo": {"hasNextPage": False},
        },
        "search": lambda _, query: [issues["1"], ada],
        "passwordResetIsValid": lambda _, access_token: access_token == "good",
        "version": "7",
        "createIssue": create,
        "deleteIssue": lambda _, id: bool(issues.pop(id)),
    }

    def answer(received):
        if received.target != endpoint:
            return "Not found", 404
        if received.headers.get("authorization") != f"Bearer {TOKEN}":
            return "{}", 401
        if received.method != "POST":
            return json.dumps({"errors": [{"message": "Must provide query string."}]}), 400
        body = received.json
        result = graphql.graphql_sync(schema, body["query"], root, variable_values=body.get("variables"))
        return json.dumps(result.formatted | {"extensions": {"request": len(upstream.requests)}}), 200

    upstream.behave(lambda received, connection: connection.sendall(http_answer(*answer(received))))
    return issues
