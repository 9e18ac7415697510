import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from minewater.daemon.sinks.sink import Refused, Unreachable
from tests.support.waiting import until

DAILY = {
    "utc_offset_seconds": 0,
    "daily_units": {"time": "iso8601", "temperature_2m_mean": "°C", "precipitation_sum": "mm"},
    "daily": {
        "time": ["2026-05-31", "2026-06-01"],
        "temperature_2m_mean": [9.5, 11.0],
        "precipitation_sum": [0.0, 4.2],
    },
}


@pytest.fixture
def service():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked = parse_qs(urlsplit(self.path).query)
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.reply)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.reply = 200, json.dumps(DAILY).encode()
        server.toml = (
            '[stations.met]\n[[feeds.open_meteo]]\nstation = "met"\nlatitude = 49.7\n'
            f'longitude = -114.9\nurl = "http://127.0.0.1:{server.server_port}/v1/forecast"\n'
        )
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def poll(bench):
    async def once():
        try:
            await bench.feed.poll(bench.inlet)
        finally:
            await bench.feed.close()

    bench.loop.run(once())
    return bench.taken()


def test_a_real_reply_is_split_at_now_and_only_news_is_passed_on(bench, service, data):
    service.reply = (data / "files" / "open_meteo_forecast_hourly.json").read_bytes()
    hourly = json.loads(service.reply)["hourly"]
    bench.now = datetime(2026, 7, 15, 17, 40, tzinfo=UTC).timestamp()  # 03:10 in Adelaide
    bench.start(service.toml, "Australia/Adelaide")
    readings = poll(bench)
    assert service.asked["timezone"] == ["Australia/Adelaide"]
    assert [reading.values["air_temp_c"] for reading in readings] == hourly["temperature_2m"]
    assert [reading.forecast for reading in readings] == [n > 3 for n in range(len(readings))]
    assert poll(bench) == []
    bench.now += 3600
    assert [(r.time, r.forecast) for r in poll(bench)] == [(readings[4].time, False)]


def test_a_station_with_its_own_instruments_takes_only_forecasts(bench, service):
    bench.start(service.toml + "past_days = 0")
    assert [(r.forecast, r.values["precip_mm"]) for r in poll(bench)] == [(True, 4.2)]


def test_failures_are_named_and_the_key_is_not(bench, service, data, monkeypatch):
    monkeypatch.setenv("KEY", "a-paid-key")
    bench.start(service.toml + 'api_key_env = "KEY"')
    for service.status, service.reply, words in [
        (200, (data / "files" / "open_meteo_daily_with_nulls.json").read_bytes(), "no values"),
        (200, b"<html>Sign in</html>", "not usable"),
        (400, b'{"error": true, "reason": "a-paid-key is invalid"}', "HTTP 400"),
        (303, b"", "give the final URL"),
        (429, b"", "HTTP 429"),
    ]:
        with pytest.raises((Refused, Unreachable), match=words) as failure:
            poll(bench)
        assert service.asked["apikey"] == ["a-paid-key"] and "paid" not in str(failure.value)


@pytest.mark.parametrize(
    ("keys", "host"),
    [
        ("", "api.open-meteo.com"),
        ('api_key_env = "KEY"', "customer-api.open-meteo.com"),
        ('url = "https://api.open-meteo.com/v1/gem?apikey=k"', "customer-api.open-meteo.com"),
        ('api_key_env = "KEY"\nurl = "https://own.example/v1/forecast"', "own.example"),
    ],
)
@pytest.mark.usefixtures("only_loopback")
def test_a_key_goes_straight_to_the_customer_host(keys, host, bench, service, proxy, monkeypatch):
    """The proxy refuses each of these hosts, and notes which it was asked for."""
    monkeypatch.setenv("KEY", "a-paid-key")
    bench.start(f'{service.toml.partition("url =")[0]}proxy = "{proxy.url}"\n{keys}')
    with pytest.raises(Unreachable, match="the proxy answers HTTP 403"):
        poll(bench)
    assert proxy.asked() == [f"{host}:443"]


@pytest.mark.parametrize("runtime", ["embedded", "kafka"])
def test_the_daemon_polls(runtime, request, daemon, service):
    kafka = request.getfixturevalue("kafka").toml() if runtime == "kafka" else ""
    running = daemon(service.toml + kafka)
    until(lambda: running.values("met") == {"temp_mean_c": 11, "precip_mm": 4.2}, 90)
    assert running.metric("feed_readings_total", feed="open-meteo-1") == 2
