"""Finds the endpoints and schemas that a few words or a whole request are about."""
