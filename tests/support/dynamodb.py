"""moto's imitation of DynamoDB, as a keeper of locks."""

import os
import subprocess
import threading
import uuid
from contextlib import contextmanager
from pathlib import Path

import boto3

from support.command import without_cloud_settings
from support.jvm import JAVA_HOME, QUICK_START
from support.tools import tool

KEY_ID, SECRET = "limno-test", "not-a-real-secret"


def operation_of(request):
    return request.headers["x-amz-target"].removeprefix("DynamoDB_20120810.")


class DynamoDb:
    """With a lock table of its own, which does not exist until a writer makes it."""

    def __init__(self, proxy):
        self.proxy = proxy
        self.table = f"locks-{uuid.uuid4()}"
        self._one_at_a_time = threading.Lock()
        proxy.rule = self.faithful
        proxy.requests.clear()
        self.keys = {"dynamodb.access-key-id": KEY_ID, "dynamodb.secret-access-key": SECRET}
        self.settings = self.keys | {"dynamodb.endpoint": proxy.url}
        self.properties = {
            "provider": "org.apache.hudi.aws.transaction.lock.DynamoDBBasedLockProvider",
            "dynamodb.table": self.table,
            "dynamodb.region": "eu-west-1",
            "dynamodb.endpoint_url": proxy.url,
        }
        self.client = boto3.client(
            "dynamodb",
            endpoint_url=f"http://127.0.0.1:{proxy.behind}",
            region_name="eu-west-1",
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
        )

    def faithful(self, request, forward):
        """moto's conditional writes are not atomic."""
        with self._one_at_a_time:
            return forward(request)

    @contextmanager
    def java(self):
        """Gives a function that says a line to DynamoDbLock.java, and returns its answer."""
        source = Path(__file__).with_name("DynamoDbLock.java")
        jars = tool("dynamodb") / "jars/*"
        command = [
            JAVA_HOME / "bin/java",
            *QUICK_START,
            "-cp",
            jars,
            source,
            self.proxy.url,
            self.table,
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=without_cloud_settings(os.environ), **pipes) as process:

            def say(line):
                print(line, file=process.stdin, flush=True)
                return process.stdout.readline().strip()

            try:
                yield say
            finally:
                process.kill()

    def items(self):
        return self.client.scan(TableName=self.table)["Items"]

    def put(self, key, **texts):
        item = {name: {"S": text} for name, text in (texts | {"key": key}).items()}
        self.client.put_item(TableName=self.table, Item=item)

    def hold(self, key, **more):
        """Writes or renews the lock of a writer whose lease is short."""
        version = str(uuid.uuid4())
        self.put(key, ownerName="ann", leaseDuration="200", recordVersionNumber=version, **more)
