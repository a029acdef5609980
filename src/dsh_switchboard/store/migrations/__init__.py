"""The one Alembic history, for both dialects."""
