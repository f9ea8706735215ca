"""Several nodes on PostgreSQL."""
