"""Sending to an API. Only this package puts a secret into a request."""
