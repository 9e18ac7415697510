// The wall view: the worst alarms, then the stations.

import { floodRow, inRows, search } from "./alarms.js";
import { get, mine, unseen } from "./daemon.js";
import { h } from "./dom.js";
import { ago, seconds } from "./format.js";
import { badge, stationLink, stationPath, whole, widthOf, worstAlarms } from "./parts.js";
import { Sparks } from "./sparks.js";
import { storageLines } from "./storage.js";
import { inOrder, valueRow, verdicts } from "./values.js";
import { t } from "./words.js";

const ROWS = 6; // unless more than these are unacknowledged
const [TILE_LETTERS, MOST_TILE_COLUMNS] = [10, 3];
const CARD_VALUES = 4;
const FEW_STATIONS = 12;

export function overview(_, refresh) {
  let [match, stations] = ["", null];
  const sparks = new Sparks();
  const few = () => mine.site.stations.length <= FEW_STATIONS;
  function narrow(event) {
    match = event.target.value;
    refresh();
  }
  return {
    async load() {
      stations = await get("overview", { match });
      if (few()) sparks.renew(stations);
    },
    draw() {
      const worst = worstAlarms();
      const names = mine.site.stations.filter((name) => name.toLowerCase().includes(match.toLowerCase()));
      const waits = ([alarm]) => alarm.status.endsWith("unacknowledged");
      const rows = inRows(mine.alarms).filter((row, place) => place < ROWS || waits(row));
      const more = mine.alarms.length - rows.flat().length;
      return [
        h("section.alarms", rows.map(floodRow)),
        more > 0 && h("a.more", { href: "#/alarms" }, t("{} more, all acknowledged or muted", more)),
        h("div.heading", { "data-key": "heading" },
          h("h2", t("Stations"), " ", h("small", names.length)),
          !few() && search(t("Find a station"), narrow)),
        h("section.cards", { class: few() && "few" },
          stations?.map((station) => card(station, worst.get(station.station), sparks.of(station)))),
        !names.length && h("p.empty", t("Nothing matches.")),
        stations && names.length > stations.length &&
          h("section.roll", names.map((name) => tile(name, worst.get(name)))),
      ];
    },
  };
}

function card(station, alarm, spark) {
  const names = inOrder(Object.keys(station.values));
  const times = (names.length ? names : Object.keys(station.times)).map((n) => seconds(station.times[n]));
  const newest = Math.max(...times);
  // A value that is older than the card says must show its own age.
  const older = (name) => seconds(station.times[name]) < newest;
  return h("article.card", { class: alarm?.level, "data-key": station.station },
    h("div.heading",
      h("h3", stationLink(station.station)),
      h("small", times.length ? ago(newest) : t("No readings yet"))),
    alarm && badge(alarm.level, unseen(alarm)),
    verdicts(station),
    storageLines(station),
    h("table.values", names.slice(0, CARD_VALUES).map((name) => valueRow(station, name, older, true))),
    spark);
}

/** A long name takes more columns, and is never cut: names often differ only near their end. */
function tile(name, alarm) {
  const columns = Math.min(Math.ceil(widthOf(name) / TILE_LETTERS), MOST_TILE_COLUMNS);
  return h("a", { href: stationPath(name), class: alarm?.level, "data-columns": columns, "data-key": name },
    alarm && h("i.mark", { role: "img", "aria-label": t(alarm.level.toUpperCase()) }), whole(name));
}
