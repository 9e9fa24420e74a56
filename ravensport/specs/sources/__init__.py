"""Other descriptions of an API, each made into an OpenAPI document."""
