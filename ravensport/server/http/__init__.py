"""HTTP plumbing that the endpoint and the admin API share."""
