"""What a running gateway does: it serves calls from a snapshot, and makes changes through the registry."""
