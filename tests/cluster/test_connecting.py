"""The URLs that people have for PostgreSQL, and the poolers in front of it."""

import asyncio
import socket

import pytest
from support.poolers import RefusingPooler, pgbouncer
from support.ports import until
from support.postgres import PostgresServer
from support.service import truepage

from truepage.db import nodes
from truepage.db.database import StoreUnavailable
from truepage.db.postgres_connect import Connector
from truepage.db.store import Store
from truepage.errors import UserError

OWN_TLS = "SELECT version, client_dn FROM pg_stat_ssl WHERE pid = pg_backend_pid()"


@pytest.fixture(scope="module")
def secured():
    server = PostgresServer(tls=True)
    yield server
    server.close()


@pytest.fixture(autouse=True)
def no_certificates_of_the_user(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))


async def row(url, query):
    connection = await Connector(url).connect({})
    try:
        return tuple(await connection.fetchrow(query))
    finally:
        connection.terminate()


async def refusal(url):
    with pytest.raises(UserError) as raised:
        async with Store.open(url):
            pass
    assert "hunter2" not in str(raised.value) and "\n" not in str(raised.value)
    return str(raised.value)


async def eventually(condition):
    async with asyncio.timeout(60):
        while not await condition():
            await asyncio.sleep(0.05)


def through(port, url):
    return f"postgresql://postgres@127.0.0.1:{port}/{url.rpartition('/')[2]}"


@pytest.mark.parametrize(
    ("parameters", "setting", "value"),
    [
        ("connect_timeout=10&channel_binding=prefer&gssencmode=disable&sslsni=1", "application_name", "truepage"),
        ("keepalives=1&keepalives_idle=31&keepalives_interval=7", "tcp_keepalives_idle", "31"),
        ("keepalives_count=4", "tcp_keepalives_count", "4"),
        ("tcp_user_timeout=9000", "tcp_user_timeout", "9000"),
        ("application_name=shop&fallback_application_name=other", "application_name", "shop"),
        ("fallback_application_name=other", "application_name", "other"),
        ("options=-c%20work_mem%3D7MB", "work_mem", "7MB"),
        ("work_mem=9MB", "work_mem", "9MB"),
    ],
)
async def test_a_parameter_of_the_url_takes_effect(postgres, parameters, setting, value):
    assert await row(f"{postgres.url}/postgres?{parameters}", f"SHOW {setting}") == (value,)


async def test_connect_timeout_is_how_long_a_silent_server_is_given():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/shop?connect_timeout=1"
        with pytest.raises(StoreUnavailable, match="did not answer within 1 s"):
            await row(url, "SELECT 1")


@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ("connect_timeout=soon", "connect_timeout must be a whole number"),
        ("keepalives_idle=1m", "keepalives_idle must be a whole number"),
        ("channel_binding=yes", "channel_binding must be"),
        ("channel_binding=require&sslmode=disable", "needs TLS"),
        ("gssencmode=require", "can't honour gssencmode"),
        ("require_auth=scram-sha-256", "can't honour require_auth"),
        ("scram_client_key=hunter2", "can't honour scram_client_key"),
        ("schema=public&password=a@hunter2", 'unrecognized configuration parameter "schema"'),
        ("work_mem=plenty", 'invalid value for parameter "work_mem"'),
        ("sslmode=verify", "`sslmode` parameter must be one of"),
        ("sslmode=require", "rejected SSL upgrade"),
        ("ssl=true", "rejected SSL upgrade"),
        ("sslmode=verify-full", "sslrootcert=system"),
        ("sslmode=verify-ca&sslrootcert=/no/such.pem", "cannot read sslrootcert, /no/such.pem"),
        ("sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("target_session_attrs=standby", "None of the hosts match"),
        ("hunter2", "not a valid postgresql:// URL"),
    ],
)
async def test_a_parameter_that_cannot_work_is_named(postgres, parameters, said):
    assert said in await refusal(f"{postgres.url}/postgres?{parameters}")


@pytest.mark.parametrize("password", ["a/hunter2", "a#hunter2", "a?hunter2", "a@hunter2", "[hunter2"])
async def test_a_password_that_needs_encoding(postgres, password):
    assert "percent-encode" in await refusal(f"postgresql://postgres:{password}@127.0.0.1:{postgres.port}/postgres")


@pytest.mark.parametrize(
    "parameters",
    [
        "sslrootcert=system",
        "sslmode=verify-full&sslrootcert=system",
        "sslmode=require&channel_binding=require",
    ],
)
async def test_the_systems_authorities_vouch_for_the_server(secured, monkeypatch, parameters):
    url = f"{secured.url}/postgres?{parameters}"
    said = await refusal(url)
    assert "its certificate was refused: self" in said and "sslrootcert=FILE" in said
    monkeypatch.setenv("SSL_CERT_FILE", str(secured.certificate))
    assert await row(url, OWN_TLS) == ("TLSv1.3", None)
    assert "not valid for 'localhost'" in await refusal(url.replace("127.0.0.1", "localhost"))
    more = f"sslcert={secured.certificate}&sslkey={secured.key}&ssl_max_protocol_version=TLSv1.2"
    assert await row(f"{url}&{more}", OWN_TLS) == ("TLSv1.2", "/CN=postgres")


@pytest.mark.parametrize("parameters", ["sslmode=verify-full", "channel_binding=require"])
async def test_a_named_authority_vouches_for_the_server(secured, parameters):
    url = f"{secured.url}/postgres?{parameters}&sslrootcert={secured.certificate}"
    assert await row(url, OWN_TLS) == ("TLSv1.3", None)
    assert "not valid for 'localhost'" in await refusal(url.replace("127.0.0.1", "localhost"))


@pytest.mark.parametrize("sqlstate", ["XX000", "ZZ999"])
async def test_a_poolers_refusal_is_an_outage(postgres, sqlstate):
    async def is_refused(call):
        try:
            await call()
        except StoreUnavailable as error:
            assert "Max client connections reached" in str(error)
            return True
        return False

    async def listener_was_refused_twice():
        return pooler.refused >= 2

    async def is_woken():
        await direct.write(announce)
        return alarm.is_set()

    async def announce(session):
        session.notify("topic")

    async def hits_work():
        return not await is_refused(calls[-1])

    url = postgres.new_database()
    async with RefusingPooler(postgres) as pooler:
        pooled = f"{through(pooler.port, url)}?sslmode=disable"
        async with Store.open(pooled) as store, Store.open(url) as direct:
            calls = [
                lambda: store.write(nodes.generated_token),
                lambda: store.read(nodes.live_nodes),
                lambda: store.body("none"),
            ]
            pooler.refusal = sqlstate
            # Once on its open connection, and once when it connects again.
            await eventually(listener_was_refused_twice)
            assert [await is_refused(call) for call in calls] == [True] * 3
            assert "Max client connections reached" in await refusal(pooled)
            pooler.refusal = None
            await eventually(hits_work)
            assert await store.write(nodes.generated_token)
            with store.subscribe("topic") as alarm:
                await eventually(is_woken)


def test_a_store_is_moved_and_served_through_pgbouncer(shop, serve, postgres):
    url, (one, two, _) = postgres.new_database(), shop.products.values()
    service = serve(shop)
    service.render(one.path)
    service.stop()
    with pgbouncer(postgres, "session") as port:
        pooled = f"{through(port, url)}?connect_timeout=10&keepalives=1&keepalives_idle=30&tcp_user_timeout=9000"
        moved = truepage("migrate", "--to", pooled, cwd=service.folder)
        assert moved.returncode == 0, moved.stderr
        service.configure(store=pooled)
        service.start()
        assert [service.crawl(product.path).detail for product in (one, two)] == ["fresh", "render"]

        # The session's settings got through: the server ends a wait for a lock.
        waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        with postgres.locked(url, "meta"):
            assert "lock timeout" in service.call("queue", {"paused": True}).text
        until(lambda: not postgres.sql(url, waiting))
        assert service.stop() == 0


async def test_a_pooler_in_transaction_mode_is_named(postgres):
    async def use(url):
        async with Store.open(url) as store:
            while True:
                await asyncio.gather(*(store.read(nodes.live_nodes) for _ in range(4)))

    with pgbouncer(postgres, "transaction") as port, pytest.raises(StoreUnavailable, match="session mode"):
        await asyncio.wait_for(use(through(port, postgres.new_database())), 60)
