"""Between a spec and a manifest: drafting one from the other, and checking that they still agree."""
