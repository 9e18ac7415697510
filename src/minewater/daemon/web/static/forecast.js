// A flow station's week ahead, a row a day, and its outlook for the melt season.

import { mine } from "./daemon.js";
import { h } from "./dom.js";
import { atLeast, atMost, daysAfter, seconds, siteDate, unitOf } from "./format.js";
import { language, t } from "./words.js";

const LEADS = [1, 2, 3, 4, 5, 6, 7];
const FIRST = "flow.forecast.1d";
const DIGITS = 3;
const MILLION = 1e6;

const middle = (value) => Number(value.toPrecision(DIGITS));
const figures = (low, mid, high) =>
  [atLeast(low, DIGITS), middle(mid), atMost(high, DIGITS)].map((value) =>
    h("td.figure", value.toLocaleString("en", { maximumSignificantDigits: DIGITS })));
const heads = (first) => h("tr", [first, t("Low"), t("Middle"), t("High")].map((text) => h("th", { scope: "col" }, text)));
const weekday = (date) => new Date(date).toLocaleDateString(language, { weekday: "short", timeZone: "UTC" });

export function forecastCard(station) {
  if (!(FIRST in station.values)) return false;
  const made_s = seconds(station.times[FIRST]);
  return h("section.card.forecast", { "data-key": "forecast" }, week(station, made_s), season(station, made_s));
}

function week({ values }, made_s) {
  const foreseen = values["flow.forecast_days"] ?? 0;
  const isOver = (lead) => daysAfter(made_s, lead + 1) <= mine.live.now;
  const rows = LEADS.map((lead) => {
    const date = siteDate(daysAfter(made_s, lead));
    const name = `flow.forecast.${lead}d`;
    return h(isOver(lead) ? "tr.over" : "tr",
      h("th", { scope: "row" }, `${weekday(date)} ${date.slice(5)}${lead > foreseen ? " *" : ""}`),
      figures(values[`${name}.low`], values[name], values[`${name}.high`]));
  });
  return [
    h("h3", t("Flow forecast")),
    isOver(3) && h("p.error", t("Out of date: no weather since {}.", siteDate(made_s))),
    h("table.week", heads(unitOf("flow_m3s")), rows),
    h("p.note", t("Nine days in ten fall between low and high.")),
    foreseen < LEADS.length && h("p.note", t("* No weather forecast: usual weather is assumed.")),
  ];
}

function season({ values }, made_s) {
  const days = values["flow.outlook.days"];
  if (days === undefined) return false;
  const row = (label, name, per = 1) =>
    h("tr", h("th", { scope: "row" }, label), figures(...["p10", "p50", "p90"].map((share) => values[`flow.outlook.${share}.${name}`] / per)));
  // Seven digits three times over do not fit a phone.
  const volume = values["flow.outlook.p90.volume_m3"] < MILLION
    ? row(`${t("Volume")}, m³`, "volume_m3")
    : row(t("Volume, million m³"), "volume_m3", MILLION);
  return [
    h("h3", t("Melt season, to {}", siteDate(daysAfter(made_s, days)))),
    h("table.season", heads(""), volume, row(`${t("Peak day")}, ${unitOf("flow_m3s")}`, "peak_m3s")),
    h("p.note", t("From today's snow and past years' weather. Eight years in ten fall between low and high.")),
  ];
}
