"""What the explorer shows of a spec: endpoints, schemas and TypeScript types, as text within a cap."""
