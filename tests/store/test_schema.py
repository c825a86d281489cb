"""The migrations make the catalog that the code expects."""

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from index_store.catalog import schema


def test_the_migrations_end_at_the_schema(store):
    with store.catalog.connect() as db:
        own = "label_sets_by_members" if db.dialect.name == "postgresql" else None
        context = MigrationContext.configure(
            db, opts={"include_object": lambda _, name, *__: name != own or not own}
        )
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []
