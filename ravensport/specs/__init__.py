"""API descriptions: reading them, converting them to manifests, and exploring them."""
