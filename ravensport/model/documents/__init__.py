"""Text as people save it, read into plain values."""
