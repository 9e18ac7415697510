"""Keeps the Kafka libraries' retries out of the log. minewater tells of a lost broker once."""

import asyncio
import logging
import threading

import aiokafka.errors
import kafka.errors

_LIBRARIES = "aiokafka", "kafka", "faust", "mode"
_ERRORS = aiokafka.errors.KafkaError, kafka.errors.KafkaError
_RETRIES = (
    *(
        "Unable connect to",
        "Unable to update metadata",
        "Bootstrap",
        "not found in cluster metadata",
    ),
    *("KafkaConnectionError", "NodeNotReadyError", "NotLeaderForPartition", "RequestTimedOutError"),
    *("CoordinatorNotAvailable", "NotCoordinator", "CoordinatorLoadInProgress", "coordinator dead"),
    "Heartbeat failed",  # as it does in every rebalance
)


def _is_news(record: logging.LogRecord) -> bool:
    library, error = record.name.partition(".")[0], record.exc_info and record.exc_info[1]
    if library == "asyncio":  # a request that was given up, and failed later
        return not (isinstance(error, _ERRORS) and "never retrieved" in record.getMessage())
    return library not in _LIBRARIES or not any(text in record.getMessage() for text in _RETRIES)


def _thread_ended(ending: threading.ExceptHookArgs) -> None:
    """Faust's consumer thread is cancelled if it is stopped while it retries."""
    faust_s = type(ending.thread).__module__ == "mode.threads"
    if not (faust_s and ending.exc_type is asyncio.CancelledError):
        threading.__excepthook__(ending)


def filter_retries() -> None:
    if threading.excepthook is threading.__excepthook__:  # and not a host program's own
        threading.excepthook = _thread_ended
    for handler in logging.getLogger().handlers:
        handler.addFilter(_is_news)
