"""From an answer to what a model reads: decode, redact, select, fit."""
