// One station: its alarms, its trends, its water and its latest values.

import { alarmRow, shelfList } from "./alarms.js";
import { Charts, figure } from "./charts.js";
import { ask, observe } from "./commands.js";
import { get, mine } from "./daemon.js";
import { h } from "./dom.js";
import { siteTime, spanName } from "./format.js";
import { piperFigure } from "./piper.js";
import { plotsOf } from "./plots.js";
import { inOrder, isSignal, valueRow, verdicts } from "./values.js";
import { waterOf, waterTable } from "./water.js";
import { t } from "./words.js";

export function stationView(name, refresh) {
  const charts = new Charts();
  let station, trends, piper, span, loaded;
  let plots = [];

  function spanButton(choice) {
    function onclick() {
      span = choice;
      refresh();
    }
    return h("button", { onclick, "aria-pressed": String(choice === span) }, spanName(choice));
  }

  return {
    hurry: () => trends && !trends.complete,
    async load() {
      station = await get("station", { station: name });
      span ??= station.span;
      if (loaded !== mine.live.loaded) {
        piper = station.sources.length > 0 && (await get("piper", { station: name }));
        loaded = mine.live.loaded;
      }
      trends = await get("trends", { station: name, span });
    },
    draw() {
      plots = trends ? plotsOf(station, trends) : [];
      const reading = trends && !trends.complete;
      return [
        h("section.alarms", mine.alarms.filter((alarm) => alarm.station === name).map(alarmRow)),
        shelfList(mine.shelves.filter((shelf) => shelf.station === name)),
        h("div.heading", { "data-key": "heading" },
          h("h2.name", name),
          h("div.spans", { role: "group", "aria-label": t("Period") }, mine.site.spans.map(spanButton)),
          h("div.buttons",
            h("button", { onclick: () => observe(name) }, t("Report here")),
            h("button", { onclick: () => ask("maintenance", { station: name }) }, t("Start maintenance")),
            h("a.button", { href: `#/journal/${encodeURIComponent(name)}` }, t("Journal")))),
        station && h("div.station", { "data-key": "station" },
          h("section.charts",
            reading && h("p.empty", t("Reading the journal: back to {} so far…", siteTime(trends.read_back_to))),
            plots.map(figure),
            trends?.complete && !plots.length && h("p.empty", t("No readings in this period."))),
          h("aside", piper && piperFigure(piper, trends?.piper_paths ?? []), water(station), latest(station))),
      ];
    },
    drawn: (root) => charts.draw(root, plots),
    close: () => charts.draw(null, []),
  };
}

function water(station) {
  const rows = waterTable(waterOf(station));
  return rows && h("section.card.water", { "data-key": "water" }, rows);
}

function latest(station) {
  const names = Object.keys(station.values);
  const rows = (some) => h("table.values", some.map((name) => valueRow(station, name, () => true)));
  const signals = names.filter(isSignal);
  return h("section.card", { "data-key": "latest" },
    h("h3", t("Latest values")),
    verdicts(station),
    names.length ? rows(inOrder(names)) : h("p", t("No readings yet")),
    station.notes.map((note) => h("p.note", `${t("Note")}: ${note}`)),
    signals.length > 0 && h("details", h("summary", t("All signals")), rows(signals)));
}
