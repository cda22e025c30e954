"""A Hive Metastore on 127.0.0.1, and a relay in front of it that spoils calls."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hive_metastore import ThriftHiveMetastore, ttypes
from pyiceberg.catalog.hive import HiveCatalog
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.Thrift import TType
from thrift.transport import TSocket, TTransport

from support.jvm import JAVA_HOME, QUICK_START
from support.metastores import Record
from support.servers import free_port, serving
from support.tools import tool

PACKAGE = "org.apache.hadoop.hive.metastore"

# What each version puts before PySpark's jars.
JARS = {
    "2.3.10": ["hive-metastore-2.3.10.jar", "libthrift-0.16.0.jar"],
    "3.1.3": ["hive-standalone-metastore-3.1.3.jar"],
}


@dataclass(frozen=True)
class Hive:
    port: int

    @property
    def settings(self):
        return {"type": "hive", "uri": f"thrift://127.0.0.1:{self.port}"}

    def pyiceberg(self):
        return HiveCatalog("peer", uri=self.settings["uri"], **{"hive.hive2-compatible": "true"})

    @contextmanager
    def client(self):
        transport = TTransport.TBufferedTransport(TSocket.TSocket("127.0.0.1", self.port))
        transport.open()
        try:
            yield ThriftHiveMetastore.Client(TBinaryProtocol(transport))
        finally:
            transport.close()

    def call(self, method, *arguments):
        with self.client() as client:
            return getattr(client, method)(*arguments)

    def names(self, database):
        return sorted(self.call("get_all_tables", database))

    def record(self, database, name):
        table = self.call("get_table", database, name)
        return Record(
            parameters=table.parameters,
            kind=table.tableType,
            owner=table.owner,
            location=table.sd.location,
            columns=[(column.name, column.type) for column in table.sd.cols],
            keys=[(column.name, column.type) for column in table.partitionKeys],
            input_format=table.sd.inputFormat,
            serde_parameters=table.sd.serdeInfo.parameters,
            storage_parameters=table.sd.parameters,
        )

    def put(self, database, name, record):
        """Creates or changes a record, as another engine would."""
        storage = ttypes.StorageDescriptor(
            cols=[ttypes.FieldSchema(*column) for column in record.columns],
            location=record.location,
            inputFormat=record.input_format,
            serdeInfo=ttypes.SerDeInfo(serializationLib="any", parameters=record.serde_parameters),
            parameters=record.storage_parameters,
        )
        table = ttypes.Table(
            tableName=name,
            dbName=database,
            owner=record.owner,
            sd=storage,
            partitionKeys=[ttypes.FieldSchema(*column) for column in record.keys],
            parameters=record.parameters,
            tableType=record.kind,
        )
        if name in self.names(database):
            self.call("drop_table", database, name, False)
        self.call("create_table", table)

    def partitions(self, database, name):
        found = self.call("get_partitions", database, name, -1)
        return {tuple(partition.values): partition.sd.location for partition in found}

    def lock(self, database, name):
        """Asks for the table's lock, as Iceberg's Java writers do."""
        component = ttypes.LockComponent(
            ttypes.LockType.EXCLUSIVE, ttypes.LockLevel.TABLE, database, name
        )
        return self.call("lock", ttypes.LockRequest([component], user="ann", hostname="far")).lockid

    def unlock(self, lock):
        self.call("unlock", ttypes.UnlockRequest(lock))

    def locks(self, database):
        found = self.call("show_locks", ttypes.ShowLocksRequest(dbname=database)).locks
        return [lock.lockid for lock in found]


@contextmanager
def start_hive(directory, version):
    port = free_port()
    settings = {
        "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "datanucleus.schema.autoCreateAll": "true",
        # Hive 2.3.10 needs this to compare a pointer.
        "datanucleus.query.sql.allowAll": "true",
        "hive.metastore.schema.verification": "false",
        "hive.metastore.warehouse.dir": directory / "warehouse",
        # Hive 3's defaults for these are classes of its query engine.
        "metastore.expression.proxy": f"{PACKAGE}.DefaultPartitionExpressionProxy",
        "metastore.task.threads.always": f"{PACKAGE}.events.EventCleanerTask",
    }
    jars = [tool("hive") / "jars" / jar for jar in JARS[version]]
    command = [
        JAVA_HOME / "bin/java",
        *QUICK_START,
        *(f"-D{key}={value}" for key, value in settings.items()),
        "-cp",
        ":".join(map(str, [*jars, tool("spark") / "python/pyspark/jars/*"])),
        Path(__file__).with_name("Metastore.java"),
        str(port),
    ]
    with serving(command, directory, "The metastore is ready"):
        yield Hive(port)


class Recorder(TTransport.TTransportBase):
    """Keeps what is read from a socket."""

    def __init__(self, connection):
        self._file = connection.makefile("rb")
        self._bytes = b""

    def read(self, size):
        self._bytes += (chunk := self._file.read(size))
        return chunk

    def message(self):
        """The method's name, and the whole message."""
        self._bytes = b""
        protocol = TBinaryProtocol(self)
        name = protocol.readMessageBegin()[0]
        protocol.skip(TType.STRUCT)
        return name, self._bytes


class Relay(socketserver.ThreadingTCPServer):
    """`rule(method, forward)` returns forward()'s reply, or None to close the connection."""

    daemon_threads = True

    def __init__(self, hive, tls):
        super().__init__(("127.0.0.1", 0), None)
        self.behind = hive.port
        self.tls = tls
        self.rule = lambda method, forward: forward()
        self.methods = []
        self.settings = Hive(self.server_address[1]).settings

    def finish_request(self, request, client_address):
        with (
            suppress(EOFError, OSError),
            self.tls.wrap_socket(request, server_side=True) if self.tls else request as near,
            socket.create_connection(("127.0.0.1", self.behind)) as far,
        ):
            calls, replies = Recorder(near), Recorder(far)
            while True:
                method, message = calls.message()
                self.methods.append(method)

                def forward(message=message):
                    far.sendall(message)
                    return replies.message()[1]

                if (reply := self.rule(method, forward)) is None:
                    return near.shutdown(socket.SHUT_RDWR)
                near.sendall(reply)
        return None


@contextmanager
def start_relay(hive, tls=None):
    with Relay(hive, tls) as relay:
        thread = threading.Thread(target=relay.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield relay
        finally:
            relay.shutdown()
            thread.join()
