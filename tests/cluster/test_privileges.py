"""A host such as Supabase grants each new table to the roles of its public API."""

import uuid

import pytest

from truepage.db import nodes
from truepage.db.store import Store

OPEN_TO = """
    SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND CASE
        WHEN relkind = 'S' THEN has_sequence_privilege('{0}', oid, 'USAGE, SELECT, UPDATE')
        WHEN relkind IN ('r', 'v') THEN has_table_privilege('{0}', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')
    END
"""


@pytest.fixture
def hosted(postgres):
    """The URL of an owner who is no superuser, the superuser's, and the API's role. `orders` is the shop's table."""
    root, owner, api = postgres.new_database(), f"owner_{uuid.uuid4().hex}", f"API {uuid.uuid4().hex}"
    postgres.sql(
        root,
        f"""CREATE ROLE {owner} LOGIN; CREATE ROLE "{api}"; GRANT ALL ON SCHEMA public TO {owner}; SET ROLE {owner};
        ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO "{api}";
        ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO "{api}";
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;
        CREATE TABLE orders (id serial); INSERT INTO orders DEFAULT VALUES""",
    )
    return root.replace("postgres@", f"{owner}@"), root, api


async def test_no_other_role_can_use_the_stores_tables(postgres, hosted):
    url, root, api = hosted
    async with Store.open(url) as store:
        assert postgres.sql(root, OPEN_TO.format(api)) == "orders orders_id_seq"
        token = await store.write(nodes.generated_token)
        await store.write(lambda session: session.sql.hold_reserve(10_000, 0))
        assert postgres.sql(root, OPEN_TO.format(api)) == "orders orders_id_seq"

    # A later grant of everything shows no row, and the next start takes it back.
    postgres.sql(root, f'GRANT ALL ON ALL TABLES IN SCHEMA public TO "{api}"')
    counts = f'SET ROLE "{api}"; SELECT (SELECT count(*) FROM meta), (SELECT count(*) FROM orders)'
    assert postgres.sql(root, counts) == "0|1"
    async with Store.open(url) as store:
        assert await store.write(nodes.generated_token) == token
    assert postgres.sql(root, OPEN_TO.format(api)) == "orders orders_id_seq"
    with pytest.raises(AssertionError, match="permission denied for view"):
        postgres.sql(root, f'SET ROLE "{api}"; TABLE invalidation_covers')
