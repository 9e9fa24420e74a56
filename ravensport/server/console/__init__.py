"""The console: server-rendered pages at /admin, over the same registry as the admin API."""
