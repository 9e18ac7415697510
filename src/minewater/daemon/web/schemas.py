"""The JSON schemas of what the routes take and give."""

from typing import Any, get_args

import msgspec

from minewater.core.events import LEVELS, AlarmState
from minewater.daemon.web.commands import Request, Selection
from minewater.daemon.web.seeps import Seep

Json = dict[str, Any]

TEXT: Json = {"type": "string"}
NUMBER: Json = {"type": "number"}
FLAG: Json = {"type": "boolean"}
TIME: Json = TEXT | {"format": "date-time"}
TIME_OR_NULL: Json = TIME | {"type": ["string", "null"]}
ANY: Json = {"type": "object"}
VALUE: Json = {"type": ["number", "string"], "description": 'A number, or a bound such as "<1".'}

SHELF: Json = {"until": TIME, "level": {"enum": LEVELS}, "by": TEXT, "note": TEXT, "call_id": TEXT}


def record(optional: Json | None = None, **required: Json) -> Json:
    return ANY | {"properties": required | (optional or {}), "required": list(required)}


def by_name(schema: Json) -> Json:
    return ANY | {"additionalProperties": schema}


def array(schema: Json) -> Json:
    return {"type": "array", "items": schema}


def named(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


SCHEMAS = {
    "Reading": record(
        {
            "forecast": FLAG,
            "issued": TEXT,
            "ensemble": {"type": "object", "additionalProperties": {"type": "array"}},
            "units": by_name(TEXT),
            "sample_id": TEXT,
            "reported": by_name(record({"unit": TEXT}, result=TEXT)),
        },
        station=TEXT,
        time=TEXT | {"description": "ISO 8601. A bare date is that day; no offset is site time."},
        values=by_name(VALUE),
    ),
    "Intake": record(
        accepted=NUMBER,
        rejected=array(record({"index": NUMBER}, reason=TEXT)),
        rejected_count=NUMBER,
    ),
    "Station": record(
        station=TEXT,
        time=TIME_OR_NULL,
        values=by_name(VALUE),
        times=by_name(TIME),
        notes=array(TEXT),
        flags=by_name(by_name({"enum": [3, 4], "description": "QARTOD: suspect or fail."})),
        shelves=by_name(record(**SHELF)),
    ),
    "Alarm": record(
        **dict.fromkeys(("id", "site", "station", "rule", "message", "action", "role"), TEXT),
        state={"enum": get_args(AlarmState)},
        level={"enum": LEVELS},
        time=TIME,
        causes=array(record(signal=TEXT, time=TIME, value=VALUE, side=TEXT, limit=NUMBER)),
        status={"enum": ["unacknowledged", "acknowledged", "shelved", "cleared-unacknowledged"]},
        call_id=TEXT,
        acknowledged_by=TEXT,
        acknowledged_at=TIME_OR_NULL,
        shelved_until=TIME_OR_NULL,
        resettable=FLAG,
        why_resettable=TEXT,
    ),
    "Shelf": record(station=TEXT, rule=TEXT, **SHELF),
    "Command": msgspec.json.schema(Request)["$defs"]["Request"],
    "Selection": msgspec.json.schema(Selection)["$defs"]["Selection"],
    "Seep": msgspec.json.schema(Seep)["$defs"]["Seep"],
    "Health": record({"checked": TIME, "partitions": array(ANY)}, status=TEXT, lag_s=NUMBER),
    "Error": record(error=TEXT),
}
