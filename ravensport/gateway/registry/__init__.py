"""Every change of state: validate, commit to the store, swap in a new snapshot."""
