"""The migrations make the catalog that the code expects."""

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from index_store.catalog import schema


def test_the_migrations_end_at_the_schema(store):
    with store.catalog.connect() as db:
        context = MigrationContext.configure(db)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []
