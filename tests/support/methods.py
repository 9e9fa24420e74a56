"""A manifest for tests about sending and results, where only the method matters."""

READS = ["GET", "HEAD"]
WRITES = ["POST", "PUT", "PATCH", "DELETE"]

EVERY_METHOD = {
    "tools": [
        {"name": method, "description": "A tool.", "request": {"method": method, "path": "/x"}}
        for method in READS + WRITES
    ]
}
"""One tool for each method, named after it."""
