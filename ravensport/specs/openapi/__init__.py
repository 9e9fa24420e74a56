"""Swagger 2.0 and OpenAPI 3.0 to 3.2, read into one model."""
