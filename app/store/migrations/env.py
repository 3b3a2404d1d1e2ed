"""Alembic's entry point. `Database.migrate` hands it an open transaction."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="fewpair_schema"
)
context.run_migrations()
