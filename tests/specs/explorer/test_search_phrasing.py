import pytest

from tests.specs.explorer.test_search import carrying, found, having, index_of

OPERATIONS = {
    "GET /books.json": {"summary": "List books"},
    "GET /books/{id}.json": {"summary": "Fetch one", "responses": {"200": carrying(having("shelf_mark"))}},
    "PATCH /books/{id}.json": {
        "summary": "Update a book",
        "requestBody": carrying(having("shelf_mark", "delete_after_loan")),
    },
    "DELETE /books/{id}.json": {"summary": "Delete a book"},
    "GET /books/{id}/reviews": {"summary": "List the reviews of a book"},
    "POST /books/{id}/reviews": {"summary": "Add one"},
    "DELETE /books/{id}/bookmark": {"operationId": "delete_bookmark"},
    "PUT /books/{id}/bookmark": {"operationId": "create_bookmark"},
    "POST /books/{id}/transcriptions": {},
    "GET /branch/archive/books/{id}/loan-history": {"summary": "Get book loans for a book"},
    "GET /shelf-marks/{id}/labels": {},
    "DELETE /loans/{id}": {"summary": "Delete a loan"},
    "GET /accounts": {"summary": "List accounts"},
    "GET /accounts/me": {},
    "PATCH /accounts/me": {},
    "GET /nodes/{id}": {"summary": "Get a node and its status"},
    "GET /healthz": {},
    "GET /buildinfo": {},
    "POST /authenticate": {},
}


@pytest.fixture(scope="module")
def index():
    return index_of(OPERATIONS, {})


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("review a book", "POST /books/{id}/reviews"),
        ("reviews of a book", "GET /books/{id}/reviews"),
        ("bookmark this book", "PUT /books/{id}/bookmark"),
        ("unbookmark a book", "DELETE /books/{id}/bookmark"),
        ("transcribe a book", "POST /books/{id}/transcriptions"),
    ],
)
def test_a_noun_can_be_the_verb(index, query, first):
    assert found(index, query)[0] == first


@pytest.mark.parametrize("query", ["get a book", "info on a book", "give me the book"])
def test_the_plain_resource_beats_a_side_path(index, query):
    assert found(index, query)[0] == "GET /books/{id}.json"


@pytest.mark.parametrize("query", ["shelf_mark", "set shelfMark", "delete_after_loan"])
def test_a_fields_name_finds_the_operation_that_takes_it(index, query):
    assert found(index, query)[0] == "PATCH /books/{id}.json"


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("my account", "GET /accounts/me"),
        ("Who am I?", "GET /accounts/me"),
        ("edit my profile", "PATCH /accounts/me"),
        ("show me the accounts", "GET /accounts"),
        ("is it up", "GET /healthz"),
        ("is ZooKeep running?", "GET /healthz"),
        ("server status", "GET /healthz"),
        ("node status", "GET /nodes/{id}"),
        ("which version is the server running", "GET /buildinfo"),
        ("sign in", "POST /authenticate"),
    ],
)
def test_everyday_phrases_for_the_caller_and_the_service(index, query, first):
    assert found(index, query)[0] == first


def test_an_everyday_phrase_gets_the_best_answer_that_is_allowed(index):
    names = found(index, "is it up", lambda key: key != "GET /healthz")
    assert names[0] == "GET /buildinfo"
    assert "GET /healthz" not in names
