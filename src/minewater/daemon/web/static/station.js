// One station: its alarms, its trends, its water and its latest values.

import { alarmRow, shelfList } from "./alarms.js";
import { Charts, figure } from "./charts.js";
import { ask, observe } from "./commands.js";
import { get, mine } from "./daemon.js";
import { h } from "./dom.js";
import { forecastCard } from "./forecast.js";
import { ago, seconds, siteDate } from "./format.js";
import { markList } from "./marks.js";
import { whole } from "./parts.js";
import { Past } from "./past.js";
import { Period, download, fillPeriodBar, periodBar } from "./period.js";
import { piperFigure } from "./piper.js";
import { plotsOf } from "./plots.js";
import { isMinor } from "./signals.js";
import { storageCard } from "./storage.js";
import { inOrder, isSignal, valueRow, verdicts } from "./values.js";
import { waterCard } from "./water.js";
import { entry, language, quantityName, t } from "./words.js";

const MOST_NAMED = 8;
const nothingSeen = () => ({ keys: new Set(), quantities: new Map() });

export function stationView(name, refresh) {
  const period = new Period(refresh, () => charts.rescale());
  const charts = new Charts(period);
  const [own, theirs] = [new Past(), new Past()];
  const wide = new Set();
  let station, other, piper, loaded;
  let seen = nothingSeen();
  let withMinor = false;
  let plots = [];
  let plotted = [];

  const queryOf = (station, span = period.query) => ({ station, ...span, lang: language });
  const isOver = () => period.fixed?.[1] < mine.live.now;

  async function loadOther() {
    const { other: name, span } = period;
    if (name === station.station || !mine.site.stations.includes(name)) return (other = null);
    const extent = span === "all" && { from: period.range[0], to: period.range[1] };
    const [found] = await Promise.all([get("station", { station: name }), theirs.load(queryOf(name, extent || undefined), isOver())]);
    other = { station: found, trends: theirs.trends };
  }

  /** Only when there is news, so that a zoom redraws at once what it already has. */
  function replot() {
    const from = [own.trends, other?.trends, language, withMinor, other?.station.station];
    if (withMinor !== plotted[3] || other?.station.station !== plotted[4]) seen = nothingSeen();
    if (own.trends && from.some((part, place) => part !== plotted[place])) {
      [plots, plotted] = [plotsOf(station, own.trends, other, seen, withMinor), from];
    }
  }

  return {
    hurry: () => [own.trends, other?.trends].some((trends) => trends && !trends.complete && !trends.upgrading),
    async load() {
      station = await get("station", { station: name, lang: language });
      if (!period.isOpen) period.open(station.opens);
      if (loaded !== mine.live.loaded) {
        piper = station.sources.length > 0 && (await get("piper", { station: name }));
        loaded = mine.live.loaded;
      }
      await own.load(queryOf(name), isOver());
      if (period.span === "all" && own.isOf(queryOf(name))) period.whole = [own.trends.since, own.trends.until];
      await loadOther();
    },
    draw() {
      replot();
      const { trends } = own;
      const busy = station && !(own.isOf(queryOf(name)) && trends.complete);
      return [
        h("section.alarms", mine.alarms.filter((alarm) => alarm.station === name).map(alarmRow)),
        shelfList(mine.shelves.filter((shelf) => shelf.station === name)),
        h("div.heading", { "data-key": "heading" },
          h("h2.name", whole(name)),
          h("div.buttons",
            h("button", { onclick: () => observe(name) }, t("Report here")),
            h("button", { onclick: () => ask("maintenance", { station: name }) }, t("Start maintenance")),
            h("a.button", { href: `#/journal/${encodeURIComponent(name)}` }, t("Journal")),
            station && download(period, name))),
        station && periodBar(period),
        trends && h("p.remarks", { "data-key": "remarks" }, remarks(station, trends, period)),
        station && h("div.station", { "data-key": "station" },
          h("div.trends", { "aria-busy": String(busy) },
            storageCard(station),
            h("section.charts", plots.map((plot) => figure(plot, wide, refresh))),
            Object.keys(trends?.series ?? {}).some(isMinor) &&
              h("button.minor", { onclick: () => refresh((withMinor = !withMinor)), "aria-pressed": String(withMinor) }, t("Chart every signal")),
            trends && markList(trends.marks, period),
            plots.length > 0 && h("p.note.keys", { id: "chart-keys" },
              t("Drag to zoom, and with Shift to move. On a chart: ← → readings · Shift ← → move · + − zoom"))),
          h("aside", forecastCard(station), piper && piperFigure(piper, trends?.piper_paths ?? [], "Last in this period", refresh), waterCard(station), latest(station))),
      ];
    },
    drawn(root) {
      if (period.isOpen) fillPeriodBar(root, period, name);
      charts.draw(root, plots);
    },
    close() {
      period.close();
      charts.draw(null, []);
    },
  };
}

/** What the charts leave out, or might be taken for. */
function remarks(station, trends, period) {
  if (trends.upgrading) return t("The record is being upgraded. Its trends will show when that is done.");
  if (!trends.complete) return t("Reading the record…");
  const names = inOrder(Object.keys(station.values));
  const timeOf = (name) => seconds(station.times[name]);
  const absent = names.filter((name) => !entry(trends.series, name));
  const newest = Math.max(...absent.map(timeOf));
  const listed = absent.slice(0, MOST_NAMED).map(quantityName).join(", ") + (absent.length > MOST_NAMED ? "…" : "");
  const isEmpty = !Object.keys(trends.series).length && !trends.flow_days.length;
  return [
    trends.damaged && h("b.error", t("Part of the record is damaged, and is left out.")),
    period.other && !mine.site.stations.includes(period.other) && h("b.error", t("There is no station {}.", period.other)),
    period.fixed?.[1] < mine.live.now && h("b", t("This period ended {}.", ago(period.fixed[1]))),
    Object.values(trends.series).some(({ thinned }) => thinned) && h("span", t("Peaks and troughs are shown. Zoom in for every reading.")),
    isEmpty ? h("span", t("No readings in this period.")) : absent.length > 0 && h("span", t("Not in this period: {}.", listed)),
    absent.length > 0 && h("button", { onclick: () => period.centre(newest) }, t("Go to {}", siteDate(newest))),
  ];
}

function latest(station) {
  const names = Object.keys(station.values);
  const rows = (some) => h("table.values", some.map((name) => valueRow(station, name, () => true)));
  const signals = names.filter((name) => isSignal(name) && !(station.values["source.unknown"] && /^source\..+\./.test(name)));
  return h("section.card", { "data-key": "latest" },
    h("h3", t("Latest values")),
    verdicts(station, true),
    names.length ? rows(inOrder(names)) : h("p", t("No readings yet")),
    station.notes.map((note) => h("p.note", `${t("Note")}: ${note}`)),
    signals.length > 0 && h("details", h("summary", t("All signals")), rows(signals)));
}
