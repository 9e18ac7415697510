"""One Apache Kafka broker on loopback, for tests and for `make kafka`."""

import os
import subprocess
import sys
from pathlib import Path

JARS = Path(__file__).parents[2] / ".services" / "kafka" / "lib"
JAVA = [
    "java",
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-cp",
    f"{JARS}/*",
]


def prepare(folder, port, controller_port, more=None, format_options=()):
    """Format the folder if it is new, and return the command that runs the broker."""
    folder.mkdir(parents=True, exist_ok=True)
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}",
        "log.dirs": folder.resolve() / "data",
        "auto.create.topics.enable": "false",
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
    } | (more or {})
    config = folder / "server.properties"
    config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    if not (folder / "data" / "meta.properties").exists():
        storage = [
            "kafka.tools.StorageTool",
            "format",
            "-t",
            "minewaterTrialCluster0",
            "-c",
            config,
        ]
        subprocess.run([*JAVA, *storage, *format_options], check=True, stdout=subprocess.DEVNULL)
    return [*JAVA, "kafka.Kafka", str(config)]


if __name__ == "__main__":
    command = prepare(Path(sys.argv[1]), 9092, 9093)
    print('Starting Kafka. Use it with [kafka] bootstrap = "127.0.0.1:9092"', flush=True)
    os.execvp(command[0], command)
