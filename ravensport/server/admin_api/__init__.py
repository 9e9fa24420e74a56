"""The admin API, at /admin/api."""
