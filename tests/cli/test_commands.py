import json
from itertools import islice
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from minewater.cli import main
from minewater.core.errors import UserError
from minewater.core.readings import Reading
from minewater.demo.story import script
from tests.support.daemon import MODELS, reading
from tests.support.timeline import water, weather_days
from tests.support.waiting import free_port


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(command, status=0):
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == status, result.output
        if "--json" in command and not status:
            return [json.loads(line) for line in result.stdout.splitlines()]
        return result.stderr if status else result.stdout

    return invoke


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def test_the_starter_site_is_valid_and_alarms_on_the_water_source(cli, tmp_path):
    cli("init mine")
    assert "is valid" in cli("check mine/site.toml")
    assert "already exists" in cli("init mine", 1)

    write_jsonl(tmp_path / "late.jsonl", [reading(60, "sump-3", **water("limestone"))])
    write_jsonl(tmp_path / "early.jsonl", [reading(0, "sump-3", **water("sandstone"), pH="x")])
    events = cli("replay mine/site.toml late.jsonl early.jsonl --json")
    assert [event["type"] for event in events] == ["rejected", "signals", "signals", "alarm"]
    assert (events[-1]["rule"], events[-1]["level"]) == ("limestone-water", "critical")
    assert "limestone-water  critical  1" in cli("replay mine late.jsonl")
    assert not (tmp_path / "mine" / "state").exists()


def test_replay_keeps_time_by_the_readings(cli, tmp_path):
    (tmp_path / "site.toml").write_text('[site]\nname="x"\n[stations.s]\nexpect_every="1h"')
    (tmp_path / "a.csv").write_text("time,x\n2090-01-01T00:00Z,1\n2090-01-01T09:00Z,1\n")
    events = cli("replay site.toml a.csv --json")
    assert [(e["state"], e["time"][11:16]) for e in events if e["type"] == "alarm"] == [
        ("raised", "03:00"),
        ("cleared", "09:00"),
    ]


def test_send_starts_nothing_on_a_bad_file_and_says_how_far_it_came(cli, tmp_path, monkeypatch):
    (tmp_path / "site.toml").write_text('[site]\nname="x"\n[stations.sump]')
    write_jsonl(tmp_path / "a.jsonl", [reading(-n, pH=7) for n in range(1500)])
    (tmp_path / "b.csv").write_text("date,pH\n01/02/2026,7\n")
    posted = []

    async def answer(session, url, body, under_way):
        if posted:
            raise UserError("no daemon answers there")
        posted.extend(json.loads(body))
        return {"accepted": len(posted), "rejected": []}

    monkeypatch.setattr("minewater.daemon.client._call", answer)
    assert "--date-order" in cli("send site.toml a.jsonl b.csv", 1) and not posted
    assert "Only the earliest 1000 of 1500 readings were sent" in cli("send site.toml a.jsonl", 1)
    assert posted == [reading(n, pH=7) for n in range(-1499, -499)]


def test_what_read_prints_can_be_read_again(cli, tmp_path):
    (tmp_path / "a.csv").write_text("time,Cl\n2026-03-01 06:00,<1\n2026-03-02,2\n")
    records = cli("read a.csv --json --station s --timezone Asia/Shanghai")
    assert records == [
        {"station": "s", "time": "2026-03-01T06:00:00+08:00", "values": {"Cl": "<1"}},
        {"station": "s", "time": "2026-03-02", "values": {"Cl": 2}},
    ]
    write_jsonl(tmp_path / "b.jsonl", records)
    assert cli("read b.jsonl --json --timezone Asia/Shanghai") == records


def test_identify_gives_one_line_a_sample(cli, tmp_path):
    goaf = ",".join(map(str, water("goaf").values()))
    (tmp_path / "s.csv").write_text(f"sample_id,{','.join(water('goaf'))}\nH1,{goaf}\nH2,,-1\n")
    sure, empty = cli(f"source identify {MODELS}/source s.csv --json")
    assert (sure["sample_id"], sure["candidates"], sure["unknown"]) == ("H1", ["goaf"], False)
    assert sum(sure["probabilities"].values()) == pytest.approx(1, abs=1e-5)
    assert len(empty["missing"]) == 6
    assert len(empty["candidates"]) == 4


def test_evaluate_scores_new_samples_and_identify_plots_them(cli, tmp_path):
    rows = [("goaf", "GOAF"), ("goaf", "goaf"), ("surface", "goaf"), ("surface", "rain")]
    lines = [",".join([label, *map(str, water(source).values())]) for source, label in rows]
    (tmp_path / "s.csv").write_text(
        "\n".join([",".join(["source", *water("goaf")]), *lines]) + "\n"
    )
    (result,) = cli(f"source evaluate {MODELS}/source s.csv --json")
    goaf = result["sources"]["goaf"]
    assert (result["accuracy"], goaf["precision"], goaf["recall"]) == (0.5, 1, 2 / 3)
    assert "Right on 50% of 4 samples" in cli(f"source evaluate {MODELS}/source s.csv")

    first, *_ = cli(f"source identify {MODELS}/source s.csv --plot p.svg --json")
    assert first["nearest"][0]["source"] == "goaf"
    assert len(ElementTree.parse(tmp_path / "p.svg").findall("{*}circle")) == 3 * len(rows)


def test_predict_gives_one_line_a_day(cli, tmp_path):
    days = weather_days(70)
    write_jsonl(tmp_path / "w.jsonl", days[:65] + days[66:])
    lines = cli(f"flow predict {MODELS}/toe-drain --weather w.jsonl --json")
    assert [line["date"] for line in lines] == [day["time"] for day in days]
    assert [n for n, line in enumerate(lines) if line["flow_m3s"] is None] == [*range(59)]
    assert lines[-1]["missing_days"] == 1
    assert lines[-1]["low"] < lines[-1]["flow_m3s"] < lines[-1]["high"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("check absent.toml", "absent.toml: No such file"),
        ("check a.csv", "a.csv: not valid TOML"),
        ("read a.csv --timezone Mars", "'Mars' is not a time zone"),
        ("replay site.toml a.csv", "name its station with --station"),
        ("replay site.toml a.csv --station c", "line 2: unknown station 'c'"),
        ("send site.toml a.csv --station b", "start it with `minewater run`"),
        ("worker site.toml", "has no [kafka] table"),
        ("journal site.toml", "there is no journal"),
        ("source train a.csv --out m", "a.csv: 0 rows have a source"),
        ("source identify m a.csv", "no model at m"),
        (f"source identify {MODELS}/source a.csv", "has no water chemistry"),
        ("flow train --weather a.csv --flow a.csv --out m", "a.csv has no whole day of weather"),
        ("flow train --weather a.csv --flow a.csv --out m --search", "add --method paper"),
    ],
)
def test_a_mistake_gets_one_message(cli, tmp_path, command, message):
    (tmp_path / "a.csv").write_text("date,precip_mm\n2026-01-01,1\n")
    (tmp_path / "site.toml").write_text(
        f'[site]\nname="x"\n[http]\nlisten="127.0.0.1:{free_port()}"\n[stations.b]\n[stations.d]'
    )
    (line,) = cli(command, 1).splitlines()
    assert message in line


def test_the_simulated_mine_is_reproducible():
    def opening(seed):
        return [one for _, readings in islice(script(seed), 40) for one in readings]

    assert isinstance(opening(2)[0], Reading)
    assert opening(2) == opening(2) != opening(3)
