"""Routes: where an API is, and the credentials that it takes."""
