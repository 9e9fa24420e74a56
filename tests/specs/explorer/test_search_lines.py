from ravensport.specs.explorer.browsing import search
from ravensport.specs.explorer.index import SpecIndex
from ravensport.specs.explorer.tools import ExplorerOptions
from tests.specs.openapi.building import document, parameter, read


def lines_of(operations, **fields):
    spec = read(document({path: {"get": found} for path, found in operations.items()}, **fields))
    return search(SpecIndex(spec), ExplorerOptions(), {}).splitlines()[1:]


def test_auth_is_named_only_where_it_differs():
    operations = {"/a": {}, "/b": {}, "/open": {"security": []}, "/root": {"security": [{"sudo": []}]}}
    lines = lines_of(operations, security=[{"token": []}])
    assert lines == ["GET /a", "GET /b", "GET /open [none]", "GET /root [sudo]"]


def test_later_hits_only_count_their_optional_parameters():
    parameters = [parameter("id", "path"), parameter("page"), parameter("q", required=True)]
    operation = {"summary": "Find things, e.g. pets. Slow on Mondays.", "parameters": parameters}
    _, second, third = lines_of({f"/{name}/{{id}}": operation for name in "abc"})
    assert second == "GET /b/{id} — Find things, e.g. pets (query: q, page?)"
    assert third == "GET /c/{id} — Find things, e.g. pets (query: q; 1 optional)"
