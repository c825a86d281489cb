"""A real standby is promoted without the last commits, and a server freezes."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from typer import BadParameter

from index_store.catalog import lookups
from index_store.errors import LeaseLost, Outage
from index_store.read.filtering import Filters
from index_store.store import Store
from insignia.errors import NotFound
from service import settings
from tests.live import wait_for
from tests.servers import Postgres
from tests.store import samples
from tests.store.samples import assert_clean, indexed, teach


@pytest.fixture(scope="module")
def failed_over(postgres, s3, tmp_path_factory):
    """A reader that saw three lost commits, and work that began before the failover."""
    folder = tmp_path_factory.mktemp("failover")
    with ExitStack() as stack:
        primary = stack.enter_context(Postgres(folder, "fsync=off"))
        name = primary.database().rpartition("/")[2]
        standby = stack.enter_context(Postgres(folder, "fsync=off", primary=primary))
        # The standby comes first, and must be passed over until it is promoted.
        urls = f"{standby.url},127.0.0.1:{primary.port}/{name}", s3.prefix()
        writer, reader = (stack.enter_context(Store(folder / host, *urls)) for host in "ab")
        samples.create(writer)
        kept = teach(writer, 1, ["kept"])
        writer.jobs.create("import", "things", {})
        lease = writer.leases.claim()
        ((written,),) = primary.execute("SELECT pg_current_wal_lsn()")
        wait_for(lambda: standby.execute(f"SELECT pg_last_wal_replay_lsn() >= '{written}'")[0][0])
        standby.kill()

        lost = [teach(writer, seed, ["lost"], metadata={"shelf": "top"}) for seed in (2, 3)]
        writer.references.delete("things", kept)
        filters = Filters(2**20)
        seen = filters.apply(reader.snapshot("things"), {"shelf": ["top"]})
        stage = stack.enter_context(writer.files.stage())
        primary.kill()
        standby.start()
        standby.promote()
        yield SimpleNamespace(**locals())


def test_a_reader_forgets_what_was_lost_and_no_id_comes_again(failed_over):
    writer, reader = failed_over.writer, failed_over.reader
    new = [teach(writer, seed, ["new"]) for seed in (4, 5, 6)]
    snapshot = reader.snapshot("things")
    assert snapshot.version == failed_over.seen.version, "nothing but the era tells the two apart"
    assert indexed(snapshot) == indexed(writer.snapshot("things"))
    assert indexed(snapshot).keys() == {failed_over.kept, *new}
    assert snapshot.label_id("lost") is None
    assert not failed_over.filters.apply(snapshot, {"shelf": ["top"]}).regions.alive.any()
    for id in failed_over.lost:
        with pytest.raises(NotFound):
            writer.references.get("things", id)
    assert reader.references.original("things", failed_over.kept) == b"file 1"
    writer.settle()
    assert not samples.check(writer).problems


def test_work_from_before_a_failover_is_not_committed(failed_over):
    writer, lease, stage = failed_over.writer, failed_over.lease, failed_over.stage
    name = stage.add_original("originals/00/00", b"")
    with pytest.raises(Outage, match="failed over"), writer.writer.change("things", stage) as change:
        change.move_in([name])
    with pytest.raises(LeaseLost), writer.leases.holding(lease):
        teach(writer, 7)
    writer.leases.finish(lease, result={"imported": 2})
    assert writer.jobs.get(lease.job).status == "queued"


def test_a_frozen_server_is_given_up_but_a_slow_statement_is_not(failed_over, monkeypatch):
    for module in ("deadlines", "postgres"):
        monkeypatch.setattr(f"index_store.catalog.{module}.ANSWER_SECONDS", 0.5)
    server = failed_over.standby
    url = f"{server.database()}?connect_timeout=2"
    with Store(failed_over.folder / "c", url, failed_over.s3.prefix()) as store:
        samples.create(store)
        with store.catalog.read() as db:
            db.exec_driver_sql("SELECT pg_sleep(0.8)")
        with ExitStack() as frozen:
            with pytest.raises(Outage, match="does not answer"), store.catalog.read() as db:
                store.ping()  # which leaves a second connection in the pool
                frozen.enter_context(server.frozen())
                db.exec_driver_sql("SELECT 1")
            with pytest.raises(Outage, match="timeout"):
                store.ping()
        assert_clean(store)


def test_salts_pile_up_only_where_references_came_between():
    first = lookups.resalted("old", 1)
    third = lookups.resalted(lookups.resalted(first, 5), 5)
    assert first != "old"
    assert len(third.split()) == 3
    assert lookups.reference_id(third, 4) == f"{first}-4"
    assert lookups.reference_number(third, lookups.reference_id(third, 5)) == 5
    assert lookups.reference_number(third, f"{first}-5") == 0


@pytest.mark.parametrize("hosts", ["one,two", "one:5433,two:5434", "[::1]:5433,[::2]"])
def test_a_url_may_list_several_hosts(hosts):
    from psycopg.conninfo import conninfo_to_dict

    from index_store.catalog.postgres import _address

    url = settings._catalog_url(f"postgresql://user:a,b@{hosts}/name?sslmode=require")
    address, expected = _address(url), conninfo_to_dict(url)
    assert (address.password, address.database, address.query["sslmode"]) == ("a,b", "name", "require")
    assert address.query["host"] == expected["host"]
    assert address.query["port"] == ",".join(port or "5432" for port in expected.get("port", ",").split(","))
    with pytest.raises(BadParameter):
        settings._catalog_url(f"postgresql://{hosts},three:port/name")
