"""Long histories, made in seconds by multiplying rows that the product itself has written."""

import psycopg
from psycopg import sql

ID = "1000000 + n"
STORED = "SELECT column_name FROM information_schema.columns WHERE table_name = %s AND is_generated = 'NEVER'"


def multiply(instance, copies, count):
    """`copies` has, by table, the condition that finds a sample and the SQL for the columns that differ in copy `n`."""
    with psycopg.connect(instance.home.database_url(), autocommit=True) as database:
        with database.transaction():
            for table, (sample, changes) in copies.items():
                names = [name for (name,) in database.execute(STORED, [table])]
                columns = ", ".join(sql.Identifier(name).as_string() for name in names)
                values = ", ".join(changes.get(name, f"sample.{name}") for name in names)
                database.execute(
                    f"INSERT INTO {table} ({columns}) SELECT {values} "
                    f"FROM (SELECT * FROM {table} WHERE {sample} LIMIT 1) AS sample, generate_series(1, {count}) AS n"
                )
        database.execute(f"VACUUM ANALYZE {', '.join(copies)}")
