"""One HTTP exchange as plain values: the request, the answer, and what a model is shown of it."""
