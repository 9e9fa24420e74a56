import pickle
import random

import pytest

from ravensport.specs.explorer.search.index import Hit, SearchIndex
from ravensport.specs.openapi.spec import Spec


def reference(name):
    return {"$ref": f"#/components/schemas/{name}"}


def carrying(schema):
    return {"content": {"application/json": {"schema": schema}}}


def having(*names, **members):
    return {"type": "object", "properties": {name: {"type": "string"} for name in names} | members}


SCHEMAS = {
    "Pet": having("nickname", "birthDate", mother=reference("Pet"), home=having("postal_code")),
    "PetPhoto": having("width"),
    "Position": having("closeReason"),
    "Complaint": having("reason", "closeDate"),
    "Broken": reference("Missing"),
}
OPERATIONS = {
    "GET /pets/{petId}/photos": {"summary": "List a pet's photos"},
    "POST /pets/{petId}/photos": {"summary": "Add a photo to a pet"},
    "DELETE /pets/{petId}/photos/{id}": {"summary": "Delete a photo of a pet"},
    "GET /pets": {"summary": "List pets", "parameters": [{"name": "breed", "in": "query"}]},
    "POST /pets": {"summary": "Create a pet"},
    "GET /pets/{petId}": {
        "summary": "Get a pet",
        "operationId": "showOne",
        "responses": {"200": carrying(reference("Pet"))},
    },
    "PATCH /pets/{petId}": {"summary": "Update a pet"},
    "DELETE /pets/{petId}": {"summary": "Delete a pet"},
    "GET /pets/mine": {"summary": "Animals of the caller"},
    "GET /search/pets": {"summary": "Search"},
    "GET /old/repositories": {"summary": "List repositories", "deprecated": True},
    "GET /new/repositories": {"summary": "List repositories"},
    "GET /configmaps": {},
    "GET /virtual-machines": {},
    "POST /oauth2/token": {"description": "Exchanges a grant. Throttled for impatient callers."},
    "POST /complaints": {"requestBody": carrying(reference("Complaint"))},
    "POST /positions": {"requestBody": carrying(reference("Position"))},
    "POST /orders/list": {"summary": "Получение списка заказов"},
    "POST /orders/drop": {"summary": "Удаление заказа"},
    "POST /orders/status": {"summary": "Изменение статуса заказа"},
    "POST /reports": {"summary": "Отчёт по продажам"},
}


def index_of(operations, schemas):
    paths = {}
    for key, operation in operations.items():
        method, path = key.split()
        paths.setdefault(path, {})[method.lower()] = operation
    root = {
        "openapi": "3.1.0",
        "info": {"title": "ZooKeep"},
        "paths": paths,
        "components": {"schemas": schemas},
    }
    return pickle.loads(pickle.dumps(SearchIndex(Spec(root), schemas)))


@pytest.fixture(scope="module")
def index():
    return index_of(OPERATIONS, SCHEMAS)


def found(index, query, allowed=lambda _: True, **more):
    return [hit.name for hit in index.endpoints(query, allowed, **more)]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("remove pet", "DELETE /pets/{petId}"),
        ("edit a pet", "PATCH /pets/{petId}"),
        ("new pet", "POST /pets"),
        ("create a Pet in ZooKeep", "POST /pets"),
        ("pets", "GET /pets"),
        ("fetch the pet with id 12", "GET /pets/{petId}"),
        ("show all pets", "GET /pets"),
        ("pictures of a pet", "GET /pets/{petId}/photos"),
        ("remove a pet's photo", "DELETE /pets/{petId}/photos/{id}"),
        ('Create a pet called "Photo Finish".', "POST /pets"),
        ("repos", "GET /new/repositories"),
        ("list VMs", "GET /virtual-machines"),
        ("config map", "GET /configmaps"),
        ("compl", "POST /complaints"),
        ("delete phtoo", "DELETE /pets/{petId}/photos/{id}"),
        ("oauth", "POST /oauth2/token"),
        ("throttling", "POST /oauth2/token"),
        ("breeds", "GET /pets"),
        ("closeReason", "POST /positions"),
        ("close_reason", "POST /positions"),
        ("покажи заказы", "POST /orders/list"),
        ("убрать заказ", "POST /orders/drop"),
        ("поменять статус заказа", "POST /orders/status"),
        ("отчеты", "POST /reports"),
        ("прдажи", "POST /reports"),
    ],
)
def test_the_best_hit(index, query, first):
    assert found(index, query)[0] == first


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("showOne", "GET /pets/{petId}"),
        ("SHOWONE", "GET /pets/{petId}"),
        (" patch  /pets/{petId} ", "PATCH /pets/{petId}"),
        ("/old/repositories", "GET /old/repositories"),
        ("DELETE /pets/photos", "DELETE /pets/{petId}"),
        ("DELETE /pets/{id}", "DELETE /pets/{petId}"),
        ("pets/7/photos/8/", "DELETE /pets/{petId}/photos/{id}"),
        ("GET https://example.com/pets/mine?photos=all", "GET /pets/mine"),
    ],
)
def test_an_exact_name_comes_first_and_once(index, query, first):
    names = found(index, query)
    assert names[0] == first
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    ("query", "fields"),
    [("birth date", ("birthDate",)), ("postalCode", ("postal_code",)), ("get pet", ()), ("showOne", ())],
)
def test_fields_are_named_when_they_are_why(index, query, fields):
    assert index.endpoints(query, lambda _: True)[0] == Hit("GET /pets/{petId}", fields)


def test_a_name_brings_up_the_search_that_finds_its_id(index):
    assert "GET /search/pets" in found(index, "photos of Rex")
    assert "GET /search/pets" not in found(index, "photos")


@pytest.mark.parametrize("query", ["DELETE /pets/7", "delete pet", "photos of Rex"])
def test_only_allowed_operations_are_found(index, query):
    assert found(index, query, {"GET /pets/{petId}/photos"}.__contains__) == ["GET /pets/{petId}/photos"]


def test_weak_hits_are_cut_off_against_the_best_allowed_one():
    mentions = {f"GET /thing{number}": {"description": "A thing. Mind the walrus."} for number in range(30)}
    index = index_of(mentions | {"GET /walrus": {"summary": "Get the walrus"}}, {})
    assert len(found(index, "walrus")) <= 10
    assert len(found(index, "walrus", lambda key: key != "GET /walrus")) == 30


def test_equal_hits_are_all_kept():
    index = index_of({f"GET /thing{number}": {"summary": "Get a walrus"} for number in range(100)}, {})
    assert len(found(index, "walrus")) == 100


def test_extra_text_is_searched(index):
    assert found(index, "irreversibly") == []
    assert found(index, "irreversibly", extra_text={"POST /reports": "Irreversible"}) == ["POST /reports"]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("pet", Hit("Pet")),
        ("pet photos", Hit("PetPhoto")),
        ("broken", Hit("Broken")),
        ("positoin", Hit("Position")),
        ("close_reason", Hit("Position", ("closeReason",))),
    ],
)
def test_schemas_are_found_by_name_or_field(index, query, first):
    assert index.schemas(query)[0] == first


def test_similar_words_help_when_nothing_matches(index):
    assert found(index, "komplaynts") == []
    assert index.similar_words("komplaynts")[0] == "complaints"
    assert index.similar_words("qqqqqq") == []


def test_an_empty_spec_has_no_hits():
    index = index_of({}, {})
    assert (found(index, "pets of Rex"), index.schemas("pet"), index.similar_words("pet")) == ([], [], [])


def test_any_query_gets_distinct_known_hits(index):
    pieces = [
        *" \"'<>{}/.,?_-\n\0",
        "\ud800",
        "İ",
        "猫",
        "½",
        "pet",
        "Rex",
        "the ",
        "list ",
        "заказ",
        "7",
        "GET ",
    ]
    generator = random.Random(1)
    queries = ["".join(generator.choices(pieces, k=generator.randint(1, 12))) for _ in range(1000)]
    for query in queries + [piece * 100_000 for piece in pieces]:
        names = found(index, query)
        assert len(names) == len(OPERATIONS.keys() & names), query[:50]
        assert {hit.name for hit in index.schemas(query)} <= SCHEMAS.keys()
        assert len(index.similar_words(query)) <= 8
