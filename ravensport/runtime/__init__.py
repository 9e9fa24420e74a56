"""The process itself: its settings, logs, metrics, traces and background work."""
