"""The catalog in PostgreSQL, for any number of hosts. Writes lock only their own collection's row."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, cast
from urllib.parse import unquote

import psycopg
from psycopg.adapt import Dumper
from sqlalchemy import URL, Connection, create_engine, event, exc, make_url, select

from index_store import failpoints
from index_store.catalog import schema
from index_store.catalog.connections import PATIENCE_SECONDS, Catalog, Work, revision, upgrade
from index_store.catalog.deadlines import ANSWER_SECONDS, WatchedConnection
from index_store.catalog.leases import leased
from index_store.errors import Outage, explained
from insignia.errors import DiskFull, Invalid, NotFound

LEASE_SECONDS = 30

# A server that stops answering is given up in seconds, not in the kernel's quarter of an hour.
_DEFAULTS = {
    "application_name": "insignia",
    "connect_timeout": "5",
    "tcp_user_timeout": "15000",
    "keepalives_idle": "5",
    "keepalives_interval": "5",
}


class PostgresCatalog(Catalog):
    def __init__(self, url: str, *, create: bool = True) -> None:
        address = _address(url)
        engine = create_engine(
            address,
            isolation_level="AUTOCOMMIT",  # a lone statement then costs one round trip, not three
            connect_args={"prepare_threshold": None},  # collections differ too much in size for one plan
            json_serializer=_json,
            pool_size=4,
            max_overflow=12,
            pool_timeout=15,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        self._last_server = "", ""
        event.listen(engine, "do_connect", self._open_connection)
        event.listen(engine, "checkout", _ping)
        super().__init__(engine)
        self._where = f"The database {address.database!r}"
        try:
            self.identity = self._open(create)
        except BaseException:
            self.close()
            raise

    @property
    def lease_seconds(self) -> float:
        return LEASE_SECONDS

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._connected() as db, _within_patience(db):
            yield db

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with explained(), self._engine.connect() as db:
                yield db
        except exc.TimeoutError:
            raise Outage("Every connection to PostgreSQL is busy. Retry later.") from None
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError) as error:
            if isinstance(error.orig, psycopg.errors.DiskFull):
                raise DiskFull("The disk of PostgreSQL is full, and this was not stored.") from None
            if isinstance(error.orig, psycopg.errors.ReadOnlySqlTransaction):
                self._engine.dispose()  # after a failover, new connections reach the new primary
            raise Outage(f"PostgreSQL cannot be used: {_cause(error)}. Retry later.") from None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._connected() as db:
            db.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._connected() as db:
            # A host that stalls in a write loses its locks when it would lose a lease.
            db.exec_driver_sql(
                f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{PATIENCE_SECONDS}s'; "
                f"SET LOCAL idle_in_transaction_session_timeout = '{LEASE_SECONDS}s'"
            )
            yield db
            failpoints.reach("commit")
            with _within_patience(db):
                db.exec_driver_sql("COMMIT")
        failpoints.reach("committed")

    def lock(self, db: Connection, name: str) -> None:
        db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({zlib.crc32(name.encode())})")

    def turn(self, work: Work, collection: int, *, wait: bool = False) -> AbstractContextManager[bool]:
        return leased(self, f"{work} {collection}", wait=wait)

    def _open_connection(self, _dialect: Any, _record: Any, _: Any, given: dict[str, Any]) -> Any:
        """Of several servers, that which answered last is tried first: a dead one costs a time-out."""
        hosts, ports = (str(given.get(name, "")).split(",") for name in ("host", "port"))
        if len(hosts) == len(ports) > 1:
            servers = sorted(zip(hosts, ports, strict=True), key=self._last_server.__ne__)
            host, port = map(",".join, zip(*servers, strict=True))
            given = given | {"host": host, "port": port}
        connection = WatchedConnection.open(given)
        connection.adapters.register_dumper(str, _Text)
        self._last_server = connection.info.host, str(connection.info.port)
        return connection

    def _open(self, create: bool) -> str:
        with self.connect() as db:
            found = revision(db, self._where)
            if (encoding := db.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
                raise Invalid(f"{self._where} has the encoding {encoding}. Create one with UTF8.")
        if not found and not create:
            raise NotFound(f"{self._where} holds no store. Check --catalog-url.")
        if found != schema.REVISION:
            self._migrate()
        with self.connect() as db:
            return str(db.execute(select(schema.identity.c.id)).scalar_one())

    def _migrate(self) -> None:
        try:
            with self.write() as db:
                self.lock(db, "migration")
                upgrade(db)
        except exc.ProgrammingError as error:
            raise Invalid(
                f"{self._where} cannot be migrated: {_cause(error)}. "
                "Give Insignia a database of its own, and a user that owns it."
            ) from None


class _Text(Dumper):
    """PostgreSQL's text holds no NUL. It may come in a file's name, or in an id that is looked up."""

    def dump(self, obj: str) -> bytes:
        return obj.replace("\0", "\ufffd").encode(errors="replace")


def _ping(connection: Any, *_: Any) -> None:
    """Have the pool replace a connection that was cut, or that leads to a frozen server."""
    try:
        with connection.within(ANSWER_SECONDS):
            connection.execute("")
    except psycopg.Error as error:
        raise exc.InvalidatePoolError from error


def _within_patience(db: Connection) -> AbstractContextManager[None]:
    """For whatever commits: a live server waits for ever for a synchronous standby that is gone."""
    return cast(WatchedConnection, db.connection.driver_connection).within(PATIENCE_SECONDS)


def _json(value: Any) -> str:
    """NaN and the infinities as null, as replies show them: PostgreSQL refuses them."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def _address(url: str) -> URL:
    try:
        address = _with_hosts(url)
        # With a bare @, the rest of a password would be taken for the host, and shown in errors.
        if address.get_backend_name() in ("postgresql", "postgres") and "@" not in (address.host or ""):
            return address.set(drivername="postgresql+psycopg", query={**_DEFAULTS, **address.query})
    except (exc.ArgumentError, ValueError):
        pass
    raise Invalid(
        "--catalog-url is not postgresql://user:password@host/database. In a password, write @ as %40."
    )


def _with_hosts(url: str) -> URL:
    """libpq lists several hosts before the database's name, and SQLAlchemy takes them in the query."""
    parts = re.fullmatch(r"([^/]+//(?:[^@/]*@)?)([^@/?]*,[^@/?]*)([/?].*)?", url)
    address = make_url(parts[1] + (parts[3] or "") if parts else url)
    if parts:
        each = [make_url(f"postgresql://{host}") for host in parts[2].split(",")]
        hosts = ",".join(unquote(host.host or "") for host in each)
        ports = ",".join(str(host.port or 5432) for host in each)
        address = address.update_query_dict({"host": hosts, "port": ports})
    if "," in address.query.get("host", ""):  # Of several, only the primary will do.
        return address.set(query={"target_session_attrs": "read-write", **address.query})
    return address


def _cause(error: exc.DBAPIError) -> str:
    return str(error.orig).partition("\n")[0].rstrip(".")
