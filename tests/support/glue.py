"""moto's imitation of AWS Glue on 127.0.0.1, behind a proxy that adds what moto leaves out."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace

import boto3
from botocore.validate import ParamValidator
from pyiceberg.catalog.glue import GlueCatalog

from support.metastores import Record
from support.moto import start_moto
from support.proxy import Reply

LISTS = {"GetDatabases": "DatabaseList", "GetTables": "TableList"}


def operation_of(request):
    return request.headers["x-amz-target"].removeprefix("AWSGlue.")


def error_reply(name, message="", status=400):
    return Reply(status, json.dumps({"__type": name, "Message": message}).encode())


def asking(request, operation, body):
    headers = request.headers | {"x-amz-target": f"AWSGlue.{operation}"}
    return replace(request, headers=headers, body=json.dumps(body).encode())


class Glue:
    """moto takes any request, ignores UpdateTable's VersionId and never pages.

    `faithful` holds requests to AWS's model of the service, and does the other two as Glue does.
    """

    def __init__(self, proxy):
        self.proxy = proxy
        self._one_at_a_time = threading.Lock()
        proxy.rule = self.faithful
        self.settings = {
            "type": "glue",
            "glue.endpoint": f"http://127.0.0.1:{proxy.port}",
            "glue.region": "us-east-1",
            "glue.access-key-id": "limno-test",
            "glue.secret-access-key": "not-a-real-secret",
        }
        self.client = boto3.client(
            "glue",
            endpoint_url=self.settings["glue.endpoint"],
            region_name=self.settings["glue.region"],
            aws_access_key_id=self.settings["glue.access-key-id"],
            aws_secret_access_key=self.settings["glue.secret-access-key"],
        )

    def faithful(self, request, forward):
        operation, body = operation_of(request), json.loads(request.body)
        shape = self.client.meta.service_model.operation_model(operation).input_shape
        if (problems := ParamValidator().validate(body, shape)).has_errors():
            return error_reply("ValidationException", problems.generate_report())
        with self._one_at_a_time:
            if operation == "UpdateTable" and "VersionId" in body:
                name = {"DatabaseName": body["DatabaseName"], "Name": body["TableInput"]["Name"]}
                now = forward(asking(request, "GetTable", name))
                if now.status != 200:
                    return now
                if json.loads(now.body)["Table"]["VersionId"] != body["VersionId"]:
                    return error_reply("ConcurrentModificationException")
            reply = forward(request)
        if operation not in LISTS or reply.status != 200:
            return reply
        items = json.loads(reply.body)[LISTS[operation]]
        first = int(body.get("NextToken", 0))
        page = {LISTS[operation]: items[first : first + 100]}
        if first + 100 < len(items):
            page["NextToken"] = str(first + 100)
        return Reply(200, json.dumps(page).encode())

    def pyiceberg(self):
        return GlueCatalog("peer", client=self.client)

    def names(self, database):
        tables = self.client.get_tables(DatabaseName=database)["TableList"]
        return sorted(table["Name"] for table in tables)

    def record(self, database, name):
        table = self.client.get_table(DatabaseName=database, Name=name)["Table"]
        storage = table["StorageDescriptor"]
        return Record(
            parameters=table["Parameters"],
            kind=table["TableType"],
            owner=table.get("Owner", "nobody"),
            location=storage["Location"],
            columns=[(column["Name"], column["Type"]) for column in storage["Columns"]],
            keys=[(column["Name"], column["Type"]) for column in table.get("PartitionKeys", [])],
            input_format=storage.get("InputFormat"),
            serde_parameters=storage.get("SerdeInfo", {}).get("Parameters"),
            storage_parameters=storage.get("Parameters", {}),
        )

    def put(self, database, name, record):
        """Creates or changes a record, as another engine would."""
        storage = {
            "Columns": [{"Name": name, "Type": kind} for name, kind in record.columns],
            "Location": record.location or "",
            "InputFormat": record.input_format,
            "SerdeInfo": {"SerializationLibrary": "any", "Parameters": record.serde_parameters},
            "Parameters": record.storage_parameters,
        }
        table = {
            "Name": name,
            "Owner": record.owner,
            "TableType": record.kind,
            "Parameters": record.parameters,
            "PartitionKeys": [{"Name": name, "Type": kind} for name, kind in record.keys],
            "StorageDescriptor": storage,
        }
        try:
            self.client.create_table(DatabaseName=database, TableInput=table)
        except self.client.exceptions.AlreadyExistsException:
            self.client.update_table(DatabaseName=database, TableInput=table)

    def partitions(self, database, name):
        found = self.client.get_partitions(DatabaseName=database, TableName=name)["Partitions"]
        return {tuple(each["Values"]): each["StorageDescriptor"]["Location"] for each in found}


@contextmanager
def start_glue(directory):
    with start_moto(directory) as proxy:
        yield Glue(proxy)
