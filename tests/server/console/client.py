"""The console over plain HTTP: pages as a browser would read them, and their forms as it would send them."""

import re
from contextlib import contextmanager
from html.parser import HTMLParser

import httpx

SESSION = "ravensport_session"


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.status, self.html = response, response.status_code, response.text
        self.path = response.url.raw_path.decode()
        self.elements = []
        """Each one's tag and attributes."""
        self.forms = {}
        """By action, the values that a browser would send."""
        self._pieces, self._form, self._textarea, self._select, self._is_inert = [], {}, None, None, False
        self.feed(self.html)
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, found := dict(attributes)))
        self._pieces.append("" if tag == "wbr" else " ")
        self._is_inert |= tag == "template"
        name = found.get("name")
        if self._is_inert:
            return
        if tag == "form":
            self._form = self.forms.setdefault(found.get("action"), {})
        elif tag == "textarea":
            self._textarea, self._form[name] = name, ""
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select and ("selected" in found or self._select not in self._form):
            self._form[self._select] = found.get("value", "")
        elif tag == "input" and (found.get("type") not in ("file", "checkbox") or "checked" in found):
            self._form[name] = found.get("value", "on" if "checked" in found else "")

    def handle_endtag(self, tag):
        self._is_inert &= tag != "template"
        self._textarea = None
        if tag == "select":
            self._select = None

    def handle_data(self, data):
        if self._textarea:
            self._form[self._textarea] = data.removeprefix("\n").replace("\n", "\r\n")
        else:
            self._pieces.append(data)

    def values_of(self, attribute):
        return [found[attribute] for _, found in self.elements if attribute in found]


class Console:
    def __init__(self, http):
        self.http = http

    def get(self, path, **params):
        return Page(self.http.get(f"/admin{path}", params=params or None, follow_redirects=True))

    def submit(self, page, action, fields=None, files=None, to=None):
        """A form of a page, with some fields changed. A field whose value is None is left out."""
        values = page.forms[f"/admin{action}"] | (fields or {})
        data = {name: value for name, value in values.items() if value is not None}
        return Page(self.http.post(f"/admin{to or action}", data=data, files=files, follow_redirects=True))

    def send(self, path, fields=None, files=None):
        """Opens a page, and submits the form that posts to it."""
        return self.submit(self.get(path), path, fields, files)

    def sign_in(self, token, **fields):
        return self.http.post("/admin/sign-in", data={"token": token, **fields})

    @property
    def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', self.get("").html)[1]


def token_of(gateway):
    return gateway.admin.headers["authorization"].removeprefix("Bearer ")


@contextmanager
def visiting(gateway, **options):
    # Plain http; loading CAs is slow.
    with httpx.Client(base_url=gateway.url, trust_env=False, verify=False, timeout=60, **options) as http:
        yield Console(http)


@contextmanager
def signed_in(gateway):
    with visiting(gateway) as console:
        assert console.sign_in(token_of(gateway)).status_code == 303
        yield console
