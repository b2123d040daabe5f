"""Connecting, transactions and reflection."""

import re
from typing import Any

import pyarrow as pa
from adbc_driver_flightsql import DatabaseOptions, dbapi
from adbc_driver_manager import AdbcStatusCode
from sqlalchemy import URL, exc, types, util
from sqlalchemy.engine.default import DefaultDialect

from .._connection import connect
from ._compiler import DDLCompiler, Preparer, StatementCompiler
from ._rows import ExecutionContext, to_arrow
from ._types import Binary, Interval, TypeCompiler, from_arrow

# ADBC gives a count of rows only for a statement that is run as an update.
UPDATE = re.compile(r"\s*(INSERT|UPDATE|DELETE|MERGE|TRUNCATE|CREATE|ALTER|DROP)\b", re.IGNORECASE)
DEFAULT_PORT = 8815


class Dialect(DefaultDialect):
    """Each statement commits, unless the isolation level is SERIALIZABLE."""

    name = "flightd"
    driver = "adbc"
    preparer = Preparer
    statement_compiler = StatementCompiler
    ddl_compiler = DDLCompiler
    type_compiler_cls = TypeCompiler
    execution_ctx_cls = ExecutionContext
    colspecs = {types.Interval: Interval, types._Binary: Binary}

    div_is_floordiv = False
    max_identifier_length = 255
    postfetch_lastrowid = False
    supports_alter = False  # It means adding constraints.
    supports_empty_insert = False
    supports_multivalues_insert = True
    supports_native_boolean = True
    supports_native_decimal = True
    supports_statement_cache = True

    @classmethod
    def import_dbapi(cls) -> Any:
        return dbapi

    def create_connect_args(self, url: URL) -> tuple[list[Any], dict[str, Any]]:
        if (
            url.database
            or set(url.query) - {"tls", "tls_root_certs"}
            or url.username
            and url.password is None
        ):
            raise exc.ArgumentError(
                "write flightd://host:port, or with all its options "
                "flightd://:token@host:port?tls=true&tls_root_certs=cert.pem"
            )
        address = None
        if url.host:
            scheme = "grpc+tls://" if util.asbool(url.query.get("tls")) else ""
            host = f"[{url.host}]" if ":" in url.host else url.host
            address = f"{scheme}{host}:{url.port or DEFAULT_PORT}"
        return [address], {"token": url.password, "tls_root_certs": url.query.get("tls_root_certs")}

    def connect(self, *arguments: Any, **options: Any) -> Any:
        with connect(*arguments, **options) as unused:  # It checks the arguments and fills in their defaults.
            url, settings = unused._channel.primary_url(), unused._channel.settings
        given = {
            DatabaseOptions.AUTHORIZATION_HEADER: settings.token and f"Bearer {settings.token}",
            DatabaseOptions.TLS_ROOT_CERTS: settings.roots and settings.roots.decode(),
            DatabaseOptions.WITH_MAX_MSG_SIZE: str(2**31 - 1),  # One row may pass the driver's 16 MiB.
        }
        return dbapi.connect(url, {key.value: text for key, text in given.items() if text}, autocommit=True)

    def get_isolation_level_values(self, dbapi_connection: Any) -> Any:
        return ["AUTOCOMMIT", "SERIALIZABLE"]

    def get_isolation_level(self, dbapi_connection: Any) -> Any:
        return "AUTOCOMMIT" if self.detect_autocommit_setting(dbapi_connection) else "SERIALIZABLE"

    def detect_autocommit_setting(self, dbapi_conn: Any) -> bool:
        return bool(dbapi_conn.adbc_connection.get_option("adbc.connection.autocommit") == "true")

    def set_isolation_level(self, dbapi_connection: Any, level: str) -> None:
        if level != self.get_isolation_level(dbapi_connection):
            self.do_commit(dbapi_connection)  # It is empty. The server allows autocommit only after one.
            dbapi_connection.adbc_connection.set_autocommit(level == "AUTOCOMMIT")

    def do_commit(self, dbapi_connection: Any) -> None:
        self._end(dbapi_connection, dbapi_connection.adbc_connection.commit)

    def do_rollback(self, dbapi_connection: Any) -> None:
        self._end(dbapi_connection, dbapi_connection.adbc_connection.rollback)

    def _end(self, dbapi_connection: Any, end: Any) -> None:
        try:
            if not self.detect_autocommit_setting(dbapi_connection):
                end()
        except dbapi.Error as error:
            error.ends_connection = True  # type: ignore[attr-defined]
            raise

    def is_disconnect(self, e: Any, connection: Any, cursor: Any) -> bool:
        """After a commit or rollback has failed, the driver can run no other transaction."""
        return hasattr(e, "ends_connection")

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        run = cursor.executemany if UPDATE.match(statement) else cursor.execute
        run(statement, to_arrow([parameters]) if parameters else None)

    def do_executemany(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        cursor.executemany(statement, to_arrow(parameters))

    def do_execute_no_params(self, cursor: Any, statement: str, context: Any = None) -> None:
        self.do_execute(cursor, statement, None)

    def _tables(self, connection: Any) -> dict[str, list[str]]:
        """Returns the tables' names by schema."""
        catalogs = connection.connection.adbc_get_objects(depth="tables").read_all().to_pylist()
        return {
            schema["db_schema_name"]: [table["table_name"] for table in schema["db_schema_tables"]]
            for catalog in catalogs
            for schema in catalog["catalog_db_schemas"]
        }

    def _schema(self, connection: Any, table_name: str, schema: str | None) -> pa.Schema | None:
        """Unlike the catalog, this sees a transaction's own tables. It reads no rows."""
        name = self.identifier_preparer.quote_identifier(f"{schema}.{table_name}" if schema else table_name)
        try:
            with connection.connection.dbapi_connection.cursor() as cursor:
                return cursor.adbc_execute_schema(f"SELECT * FROM {name}")
        except dbapi.Error as error:
            if error.status_code == AdbcStatusCode.NOT_FOUND:
                return None
            raise exc.DBAPIError.instance(None, None, error, dbapi.Error) from error

    def get_schema_names(self, connection: Any, **_: Any) -> list[str]:
        return list(self._tables(connection))

    def get_table_names(self, connection: Any, schema: str | None = None, **_: Any) -> list[str]:
        listed = self._tables(connection).items()
        return [name for own, names in listed if own.lower() == (schema or "").lower() for name in names]

    def has_table(self, connection: Any, table_name: str, schema: str | None = None, **_: Any) -> bool:
        return self._schema(connection, table_name, schema) is not None

    def get_columns(self, connection: Any, table_name: str, schema: str | None = None, **_: Any) -> list[Any]:
        if (fields := self._schema(connection, table_name, schema)) is None:
            raise exc.NoSuchTableError(table_name)
        return [
            {
                "name": field.name,
                "type": from_arrow(field.type, self),
                "nullable": field.nullable,
                "default": None,
            }
            for field in fields
        ]

    def get_pk_constraint(self, *_: Any, **__: Any) -> Any:
        return {"name": None, "constrained_columns": []}

    def _none(self, *_: Any, **__: Any) -> list[Any]:
        return []

    get_view_names = get_foreign_keys = get_indexes = get_unique_constraints = get_check_constraints = _none
