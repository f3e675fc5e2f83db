"""The team's servers: as containers in compose.yaml, and as plain processes here."""
