"""The OpenAPI description of every route. A test holds it to the router and to real answers."""

from importlib.metadata import version
from typing import get_args

from minewater.core.inputs import Verb
from minewater.daemon.web.schemas import (
    ANY,
    FLAG,
    NUMBER,
    SCHEMAS,
    TEXT,
    Json,
    array,
    named,
    record,
)

PARAMETERS = {
    "history": "`true` holds notices back until the history ends.",
    "precision": "The unit of the times: `ns`, which is the default, `us`, `ms` or `s`.",
    "all": "`true` adds the alarms that cleared unacknowledged.",
    "lang": "`en` or `zh`.",
    "seen": "The last answer's `version`. If it still holds, `alarms` is left out.",
    "seen_latest": "The same for `latest_version` and `latest`.",
    "state": "A step such as `raised`, or `people` for all that people did.",
    "match": "Part of a station's name.",
    "station": "A station's name.",
    "span": "One of the `spans` of `/api/page/site`.",
    "only": "The one quantity that is wanted.",
    "before": "The `seq` of a step or a seep.",
    "quantity": "A quantity in any spelling, or a signal. It may be repeated, as may `station`.",
    "from": "A date or a time, which is included. With no offset it is site time.",
    "to": "A date, which is included, or a time, which is not.",
    "every": "Means, and totals of rain, over periods such as `1h`, `1d`, `1w`, `1mo` or `1y`.",
    "signals": "`true` adds all the models' signals.",
    "flags": "`true` adds the quality flags.",
    "month": "Such as `2026-05`.",
    "format": "`html`, which is the default, `xlsx`, or `json` for the limits.",
    "language": "`en` or `zh`.",
    "rule": "A rule's id.",
    "level": "`advisory`, `warning` or `critical`.",
    "by": "The operator's name.",
    "text": "Part of the message or the note.",
    "after": "The `seq` of an earlier answer. Without it, only `seq` is given.",
}
IN_PATH = {"verb": {"enum": [*get_args(Verb), "accept-normal"]}, "name": TEXT}
STATUSES = {
    200: "Done.",
    204: "Done.",
    303: "Go to the page.",
    400: "The request is malformed.",
    401: "The token is missing or wrong.",
    403: "The request is from another site, or no token allows it.",
    404: "There is no such thing.",
    409: "It does not apply just now.",
    413: "The request is too large.",
    415: "The body is not `application/json`.",
    422: "Nothing was kept.",
    429: "There have been too many wrong passwords. Wait for `Retry-After`.",
    503: "The daemon cannot do it just now. Try again.",
}


def _route(
    summary: str,
    role: str | None,
    answers: dict[int, Json | str | None],
    query: str = "",
    path: str = "",
    body: Json | None = None,
) -> Json:
    """An answer is a JSON schema, another media type, or None for no body."""
    responses: Json = {}
    refusals = dict.fromkeys((401, 403) if role else (), named("Error"))
    for status, form in sorted((refusals | answers).items()):
        content = {form: {}} if isinstance(form, str) else {"application/json": {"schema": form}}
        responses[str(status)] = {"description": STATUSES[status]}
        responses[str(status)] |= {"content": content} if form else {}
    parameters: list[Json] = [
        {"name": name, "in": "query", "description": PARAMETERS[name], "schema": TEXT}
        for name in query.split()
    ]
    if path:
        parameters.append({"name": path, "in": "path", "required": True, "schema": IN_PATH[path]})
    schemes = () if role is None else ("bearer", "basic", *["session"] * (role != "feed"))
    return {
        "summary": summary,
        "parameters": parameters,
        "security": [{scheme: [role]} for scheme in schemes],
        "responses": responses,
    } | ({"requestBody": {"required": True, "content": body}} if body else {})


def _errors(*statuses: int) -> dict[int, Json | str | None]:
    return dict.fromkeys(statuses, named("Error"))


def _for_programs() -> Json:
    intake: Json = named("Intake")
    readings = {"oneOf": [named("Reading"), array(named("Reading"))]}
    lines = _route(
        "Store readings that are in InfluxDB's line protocol.",
        "feed",
        _errors(400, 413, 503) | {204: None},
        "precision",
        body={"text/plain": {"schema": TEXT}},
    )
    query = _route("Agree to `CREATE DATABASE`.", "feed", _errors(400) | {200: ANY})
    return {
        "POST /api/v2/write": lines,
        "POST /write": lines,
        "GET /ping": _route("Tell an InfluxDB client that it may write.", None, {204: None}),
        "GET /health": _route("Readiness, as InfluxDB words it.", None, {200: ANY, 503: ANY}),
        "GET /query": query,
        "POST /query": query,
        "POST /api/readings": _route(
            "Store readings.",
            "feed",
            _errors(503) | dict.fromkeys((200, 400, 413, 415, 422), intake),
            "history",
            body={"application/json": {"schema": readings}},
        ),
        "POST /api/history/end": _route(
            "Announce what history has left standing.", "feed", _errors(503) | {200: ANY}
        ),
        "POST /api/commands/reload": _route(
            "Read the site file again.", "operate", _errors(409) | {200: ANY}
        ),
        "POST /api/commands/{verb}": _route(
            "Store an operator's command.",
            "operate",
            _errors(400, 404, 409, 429, 503) | {200: ANY},
            path="verb",
            body={"application/json": {"schema": named("Command")}},
        ),
        "POST /api/commands/acknowledge-selection": _route(
            "Acknowledge each alarm that still has one of these `call_id`s.",
            "operate",
            _errors(400, 429, 503) | {200: record(acknowledged=array(TEXT))},
            body={"application/json": {"schema": named("Selection")}},
        ),
        "POST /api/commands/identify": _route(
            "Name the source of a sample from a new seep, and keep the answer.",
            "operate",
            _errors(400, 404) | {200: record(source=TEXT, groups=ANY, piper_svg=TEXT)},
            body={"application/json": {"schema": named("Seep")}},
        ),
        "GET /api/seeps": _route(
            "Those samples and their answers: the newest 50, each with its `seq`.",
            "view",
            _errors(400, 503) | {200: record(seeps=array(ANY), more=FLAG)},
            "before lang",
        ),
        "GET /api/stations": _route("The latest values.", "view", {200: array(named("Station"))}),
        "GET /api/alarms": _route(
            "The standing alarms, worst first.", "view", {200: array(named("Alarm"))}, "all"
        ),
        "GET /api/shelves": _route(
            "The shelves and maintenance in force.", "view", {200: array(named("Shelf"))}
        ),
        "GET /api/raised": _route(
            "The next alarms that the journal has recorded as raised.",
            "view",
            _errors(400) | {200: record(seq=NUMBER, alarms=array(ANY))},
            "after",
        ),
        "GET /api/history": _route(
            "Readings from the record, in order of time. At most 10,000,000 values.",
            "view",
            _errors(400, 404, 503) | {200: array(named("Reading"))},
            "station quantity from to every signals flags",
        ),
        "GET /api/alarm-steps": _route(
            "Search the alarms' steps: the newest 1,000, each with its `seq`.",
            "view",
            _errors(400, 503) | {200: record(steps=array(ANY), more=FLAG)},
            "from to station rule level by text before",
        ),
        "GET /api/report": _route(
            "A month's report, as HTML. `format` may be xlsx, or json for the limits.",
            "view",
            _errors(400, 503) | {200: "text/html"},
            "month format language",
        ),
        "GET /api/openapi.json": _route("This description.", "view", {200: ANY}),
        "GET /healthz": _route("Readiness.", None, {200: named("Health"), 503: named("Health")}),
        "GET /metrics": _route("Prometheus metrics.", "view", {200: "text/plain"}),
    }


def _for_the_page() -> Json:
    def view(summary: str, query: str = "", *errors: int, schema: Json = ANY) -> Json:
        return _route(summary, "view", _errors(*errors) | {200: schema}, query)

    fields = record(dict.fromkeys(("name", "password", "token"), TEXT))
    form = {"application/x-www-form-urlencoded": {"schema": fields}}
    search = "from to station rule level by state text lang"
    return {
        "GET /": _route("The page.", "view", {200: "text/html"}),
        "GET /static/{name}": _route("Its files.", None, _errors(404) | {200: "*/*"}, path="name"),
        "POST /sign-in": _route(
            "Swap a name and password, or the view or operate token, for a session cookie.",
            None,
            _errors(400) | {303: None, 401: "text/html", 429: "text/html"},
            body=form,
        ),
        "POST /sign-out": _route("End the session.", None, {303: None}),
        "GET /api/page/live": view(
            "The clock, the faults and the alarms.", "lang seen seen_latest"
        ),
        "GET /api/page/site": view("What changes only with the site file."),
        "GET /api/page/overview": view("A few stations.", "match", schema=array(ANY)),
        "GET /api/page/station": view("A station's values and limits.", "station", 404),
        "GET /api/page/trends": view(
            "A station's past, thinned.", "station span from to only lang", 400, 404, 503
        ),
        "GET /api/page/download": _route(
            "Readings as CSV.",
            "view",
            _errors(400, 404, 503) | {200: "text/csv"},
            "station quantity from to every signals flags",
        ),
        "GET /api/page/plan": _route("The plan's image.", "view", _errors(404) | {200: "image/*"}),
        "GET /api/page/sensors": view("The sensors that are dead, stuck or pegged."),
        "GET /api/page/piper": view("The known waters on a Piper diagram.", "station", 404),
        "GET /api/page/journal": view("Alarm steps, by time.", f"{search} before", 400, 503),
        "GET /api/page/journal.csv": _route(
            "All of those steps.", "view", _errors(400, 503) | {200: "text/csv"}, search
        ),
        "GET /api/page/handover": view("What was raised and done.", "from lang", 400, 503),
        "GET /api/page/health": view("The runtime, feeds and channels."),
    }


def describe() -> Json:
    paths: dict[str, Json] = {}
    for tag, routes in (("api", _for_programs()), ("page", _for_the_page())):
        for route, operation in routes.items():
            method, path = route.split()
            paths.setdefault(path, {})[method.lower()] = operation | {"tags": [tag]}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "minewater",
            "version": version("minewater"),
            "description": "On loopback with no tokens configured, nothing needs credentials.",
        },
        "tags": [
            {"name": "api", "description": "For programs."},
            {"name": "page", "description": "The page's own. Any release may change these."},
        ],
        "paths": paths,
        "components": {
            "schemas": SCHEMAS,
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "basic": {"type": "http", "scheme": "basic", "description": "Any user name."},
                "session": {"type": "apiKey", "in": "cookie", "name": "minewater-PORT"},
            },
        },
    }
