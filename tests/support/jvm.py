"""What the engines that run on a JVM share."""

from support.tools import TOOLS

JAVA_HOME = TOOLS / "jdk/lib/jvm"

# Without these, the cloud SDKs that the engines bundle look for a metadata server.
STAY_LOCAL = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}

# Nothing runs long enough to repay the optimising compiler, or a collector with threads of its own.
QUICK_START = [
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=512M",
    "-XX:+UseSerialGC",
    "-XX:+UseTransparentHugePages",
    "-XX:MetaspaceSize=512M",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]
