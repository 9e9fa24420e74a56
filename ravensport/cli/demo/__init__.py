"""`serve --demo`: a gateway with a working API behind it, in a folder that is thrown away."""
