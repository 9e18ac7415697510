// How the daemon, the sensors, the feeds and the channels are doing.

import { alarmRow, search } from "./alarms.js";
import { blind, get, mine } from "./daemon.js";
import { h, table } from "./dom.js";
import { ago, duration } from "./format.js";
import { loadSensors, sensorList } from "./sensors.js";
import { language, t } from "./words.js";

const FEW_SENSORS = 12;

const state = (fault) => (fault ? h("span.warning.fault", h("i.mark"), fault) : t("Working"));
const heard = (time_s) => (time_s ? ago(time_s) : t("never"));

function section(title, headings, rows, whenEmpty) {
  const names = headings.map((heading) => t(heading));
  const cells = (row) => row.map((cell, place) => h("td", { "data-name": names[place] }, cell));
  return [
    h("div.heading", h("h2", t(title))),
    h("section.card.list.facts",
      rows.length ? table(names, rows.map((row) => h("tr", cells(row)))) : h("p", whenEmpty)),
  ];
}

export function healthView(_, refresh) {
  let [health, sensors, match] = [null, null, ""];
  const narrow = (event) => refresh((match = event.target.value));
  return {
    async load() {
      [health, sensors] = await Promise.all([get("health", { lang: language }), loadSensors()]);
    },
    draw() {
      if (!health) return [];
      const count = sensors.troubled.length;
      const own = [
        health.on_kafka ? "Kafka" : t("Embedded"),
        state((blind() && t("NOT WATCHING")) || (count > 0 && t("Running, but sensors need attention: {}", count))),
        duration(health.lag_s),
        heard(health.heard_at),
      ];
      const inUse = (feed) => feed.name !== "line-protocol" || feed.readings + feed.rejected > 0;
      const feeds = health.feeds.filter(inUse).map((f) => [f.name, state(f.fault), f.readings, f.rejected, heard(f.heard_at)]);
      const sinks = health.sinks.map((sink) => [sink.name, state(sink.fault), sink.waiting, sink.failures]);
      const partitions = health.partitions.map((p) => [
        p.partition,
        state((!p.worker && t("No worker")) || (!p.same_setup && t("Differs from the console"))),
        p.worker,
        p.readings_lag + p.inputs_lag,
      ]);
      return [
        h("section.alarms", mine.alarms.filter((alarm) => alarm.station === "(site)").map(alarmRow)),
        section("Daemon", ["Runtime", "State", "Lag", "Last reading"], [own]),
        h("div.heading", { "data-key": "sensors" }, h("h2", t("Sensors")), (match || count > FEW_SENSORS) && search(t("Find a station"), narrow)),
        sensorList(sensors, match),
        section("Feeds", ["Name", "State", "Readings", "Rejected", "Last reading"], feeds,
          t("The site file names no feeds. Readings may still be posted.")),
        section("Channels", ["Name", "State", "Waiting", "Failures"], sinks,
          t("The site file names no channels, so alarms are sent to nobody.")),
        health.on_kafka && section("Partitions", ["Name", "State", "Worker", "Waiting"], partitions, t("never")),
      ];
    },
  };
}
