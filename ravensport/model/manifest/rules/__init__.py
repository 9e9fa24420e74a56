"""The rules that a manifest must keep beyond the shape of its fields."""
