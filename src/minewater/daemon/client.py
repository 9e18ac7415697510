"""Publishes readings to a running daemon."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta, tzinfo
from typing import Any

import aiohttp
import msgspec

from minewater.core.batch import Batch
from minewater.core.errors import UserError
from minewater.core.readings import Reading
from minewater.daemon.ingest import MAX_BODY_BYTES, MAX_LISTED
from minewater.formats.json_lines import json_records
from minewater.site.file import Site

# Enough to ride out a restart once a file is under way. The daemon shrugs off a repeat.
RETRIES = 30
RETRY_S = 1.0
POLL_S, LONGEST_CATCH_UP_S = 0.05, 600.0
FRESH_LOOK = timedelta(seconds=0.75)

Progress = Callable[[int, list[tuple[Reading, str]]], None]


async def publish(
    site: Site, batches: Iterable[Batch[Reading]], history: bool, report: Progress
) -> int:
    """Return how many were kept. `report` gets each request's size, and its rejections."""
    url, headers = _reach(site, "feed")
    kept, under_way = 0, False
    async with aiohttp.ClientSession(headers=headers) as session:
        route = f"{url}/api/readings?history={str(history).lower()}"
        for chunk, body in in_chunks(batches, site.zone, MAX_BODY_BYTES):
            answer = await _call(session, route, body, under_way)
            kept, under_way = kept + answer["accepted"], True
            refused = [(chunk[item.get("index", 0)], item["reason"]) for item in answer["rejected"]]
            report(len(chunk), refused)
        if history:
            await _call(session, f"{url}/api/history/end", b"{}", under_way)
    return kept


async def request(site: Site, role: str, route: str, body: dict[str, Any] | None) -> Any:
    """Post a body to a route of the API, or get one."""
    url, headers = _reach(site, role)
    async with aiohttp.ClientSession(headers=headers) as session:
        data = None if body is None else msgspec.json.encode(body)
        return await _call(session, f"{url}/api/{route}", data, under_way=False)


async def journal_end(site: Site) -> int:
    """The place in the journal from which to ask what has been raised."""
    return int((await request(site, "view", "raised", None))["seq"])


async def raised_since(site: Site, seq: int) -> list[dict[str, Any]]:
    """The alarms raised after that place, once all that has been sent so far is applied."""
    for _ in range(2 if site.kafka else 1):  # there they are routed, and then applied
        await _catch_up(site)
    alarms: list[dict[str, Any]] = []
    while (page := await request(site, "view", f"raised?after={seq}", None))["seq"] > seq:
        alarms, seq = alarms + page["alarms"], page["seq"]
    return alarms


async def _catch_up(site: Site) -> None:
    """Wait until all that the daemon has been sent so far has moved on a step."""
    url, began, first = f"{_reach(site, 'view')[0]}/healthz", time.monotonic(), None
    async with aiohttp.ClientSession() as session:
        while (waited_s := time.monotonic() - began) < LONGEST_CATCH_UP_S:
            health = await _call(session, url, None, under_way=False)
            # On Kafka, the lag is only as new as the console's last look at the topics.
            checked = datetime.fromisoformat(health["checked"]) if "checked" in health else None
            first = first or checked
            fresh = not site.kafka or (first and checked and checked - first > FRESH_LOOK)
            if fresh and health["lag_s"] <= waited_s:
                return
            await asyncio.sleep(POLL_S)
    raise UserError("the daemon is still applying the readings")


def _reach(site: Site, role: str) -> tuple[str, dict[str, str]]:
    """The daemon's address, and the headers for a request in that role."""
    host, port = site.http.address
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    headers = {"Content-Type": "application/json"}
    if token := site.http.secret(f"{role}_token"):
        headers["Authorization"] = f"Bearer {token}"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}", headers


def in_chunks(
    batches: Iterable[Batch[Reading]], zone: tzinfo, most_bytes: int, size: int = MAX_LISTED
) -> Iterator[tuple[Batch[Reading], bytes]]:
    """A few readings at a time, with their JSON."""
    for batch in batches:
        for first in range(0, len(batch), size):
            chunk = batch[first : first + size]
            body = msgspec.json.encode(json_records(chunk, zone))
            if len(body) > most_bytes and size > 1:
                yield from in_chunks([chunk], zone, most_bytes, size // 10)
            else:
                yield chunk, body


async def _call(
    session: aiohttp.ClientSession, url: str, body: bytes | None, under_way: bool
) -> Any:
    for _ in range(RETRIES):
        try:
            method = "GET" if body is None else "POST"
            async with session.request(method, url, data=body, allow_redirects=False) as reply:
                if reply.status in (200, 422):
                    return await reply.json()
                ours = reply.content_type == "application/json"
                why = (await reply.json()).get("error", reply.reason) if ours else reply.reason
                if ours and reply.status in (400, 404, 409):
                    raise UserError(why)
                problem = f"it answered {reply.status}, {why}"
                if reply.status != 503:
                    break
        except (aiohttp.ClientError, TimeoutError):
            problem = "no daemon answers there: start it with `minewater run`"
            if not under_way:
                break
        await asyncio.sleep(RETRY_S)
    again = "; sending the files again is safe" if under_way else ""
    raise UserError(f"cannot send to {url.partition('/api')[0]}: {problem}{again}")
