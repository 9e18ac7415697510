// Which charts a station has, and what is on each.

import { seconds, unitOf } from "./format.js";
import { assumesUsualWeather, inOrder } from "./values.js";
import { entry, quantityName, t } from "./words.js";

const DAY_S = 86400;
const INK = "#2b333b";
const MODEL = "#5f7f95";
const SUSPECT = 3;
const CHEMISTRY = ["Na+K", "Na", "Ca", "Mg", "Cl", "SO4", "HCO3", "pH", "EC", "TDS"];
// Muted, as strong colour means an alarm. Each source also has its own dash, and its own shape.
const HUES = ["#7d6b5d", "#2f6f7a", "#a3abb2", "#7b7fa8", "#6f8a66", "#b5a386", "#44505c"];
const DASHES = [[2, 3], [], [8, 4], [10, 3, 2, 3], [4, 4], [14, 4], [1, 5]];

export const sourceStyle = (index) => ({ colour: HUES[index % 7], dash: DASHES[index % 7] });

export function plotsOf(station, trends) {
  const frame = { from: trends.since, to: trends.now, limits: [], lines: [], shades: [] };
  const limitsOn = (...signals) => station.limits.filter((limit) => signals.includes(limit.signal));
  const plots = [
    station.has_flow_model && hydrograph(station, trends, limitsOn),
    ...sourcePlots(station, trends),
    ...inOrder(Object.keys(trends.series))
      .filter((name) => !(station.has_flow_model && name === "flow_m3s"))
      .map((name) => ({
        key: `measured ${name}`,
        title: quantityName(name),
        unit: unitOf(name, station),
        limits: limitsOn(name),
        lines: measured(trends, name, quantityName(name)),
        shades: shadesOf(name, trends),
      })),
  ];
  return plots.filter((plot) => plot?.lines?.length).map((plot) => ({ ...frame, ...plot }));
}

/** While a signal was 1. Weaker evidence has the lighter shade. */
function shade(trends, signal, label, weak = false) {
  const { times = [], values } = trends.series[signal] ?? {};
  const spans = times.flatMap((time, place) => (values[place] ? [[time, times[place + 1] ?? trends.now]] : []));
  return { label: t(label), spans, weak };
}

const ofWater = (trends) => [
  shade(trends, "source.unusual", "Unusual water", true),
  shade(trends, "source.intrusion", "Intrusion"),
];

function shadesOf(name, trends) {
  if (CHEMISTRY.includes(name) && trends.series["source.intrusion"]) return ofWater(trends);
  const change = shade(trends, "change", "Change at this station", true);
  return name === "flow_m3s" ? [change, shade(trends, "surge", "Surge")] : [change];
}

/** A line never crosses a silence, or the chart would show readings that nobody took. */
export function broken(times, values, bucket_s) {
  const gaps = times.slice(1).map((time, place) => time - times[place]);
  const usual_s = [...gaps].sort((a, b) => a - b)[gaps.length >> 1];
  const line = { times: [], values: [] };
  times.forEach((time, place) => {
    if (gaps[place - 1] > Math.max(3 * usual_s, 2 * bucket_s)) {
      line.times.push(time - gaps[place - 1] / 2);
      line.values.push(null);
    }
    line.times.push(time);
    line.values.push(values[place]);
  });
  return line;
}

function measured(trends, name, label, style = {}) {
  const series = entry(trends.series, name);
  if (!series) return [];
  const flagged = (keep, mark) => {
    const only = (list) => list.filter((_, place) => keep(series.flags[place]));
    return { times: only(series.times), values: only(series.values), dots: 9, ...mark };
  };
  return [
    { label, colour: INK, ...broken(series.times, series.values, trends.bucket_s), ...style },
    flagged((flag) => flag === SUSPECT, { label: t("suspect"), colour: "#8a2a8f", hollow: true }),
    flagged((flag) => flag > SUSPECT, { label: t("failed"), colour: "#8a2a8f" }),
  ].filter((line) => line.times.length);
}

function sourcePlots(station, trends) {
  const of = (kind) =>
    station.sources
      .map((label, index) => ({ label, ...sourceStyle(index), ...trends.series[`source.${kind}.${label}`] }))
      .filter((line) => line.times);
  const common = { unit: "%", scale: 100, range: [0, 1], size: "half" };
  const probabilities = of("probability").map((line) => ({
    ...line, ...broken(line.times, line.values, trends.bucket_s), width: 2.2,
  }));
  const limits = station.limits.filter((limit) => /^source\.(probability|group)\./.test(limit.signal));
  for (const name of station.groups) {
    const own = entry(trends.series, `source.group.${name}`);
    if (own) probabilities.push({ label: `${name} (${t("group")})`, colour: INK, ...broken(own.times, own.values, trends.bucket_s) });
  }
  if (!of("share").length) delete common.size; // none was identifiable, so there is no pair to fill a row
  return [
    { ...common, key: "probability", title: t("Source probability"), lines: probabilities, limits, shades: ofWater(trends) },
    { ...common, key: "mixture", title: t("Mixture"), lines: stacked(of("share"), trends.bucket_s) },
  ];
}

/** Each share is drawn on top of those before it, at the times that all of them have. */
function stacked(lines, bucket_s) {
  const shares = lines.map((line) => new Map(line.times.map((time, place) => [time, line.values[place]])));
  const times = lines[0]?.times.filter((time) => shares.every((share) => share.has(time)));
  return lines
    .map((line, index) => {
      const sum = (time) => shares.slice(0, index + 1).reduce((total, share) => total + share.get(time), 0);
      const own = (time) => shares[index].get(time);
      return { ...line, ...broken(times, times.map(sum), bucket_s), own, area: true, dash: [] };
    })
    .reverse();
}

function hydrograph(station, trends, limitsOn) {
  const past = trends.flow_days;
  const ahead = [1, 2, 3, 4, 5, 6, 7]
    .map((lead) => [lead, `flow.forecast.${lead}d`])
    .filter(([, name]) => name in station.values)
    .map(([lead, name]) => [
      seconds(station.times[name]) + lead * DAY_S,
      ...["", ".low", ".high"].map((part) => station.values[name + part]),
    ])
    .filter(([time]) => !past.length || time > past.at(-1)[0]);
  const column = (days, place) => broken(days.map((day) => day[0]), days.map((day) => day[place]), DAY_S);
  const forecast = t("Forecast") + (assumesUsualWeather(station) ? t(", assuming usual weather") : "");
  const band = { colour: MODEL, width: 0, ...column([...past, ...ahead], 3) };
  const modelled = past.length + ahead.length > 0 && [
    { ...band, label: t("90% band"), below: column([...past, ...ahead], 2) },
    { label: t("Model"), colour: MODEL, width: 2, ...column(past, 1) },
    { label: forecast, colour: MODEL, width: 2, dash: [6, 4], ...column([...past.slice(-1), ...ahead], 1) },
  ];
  return {
    key: "hydrograph",
    title: t("Hydrograph"),
    unit: unitOf("flow_m3s"),
    size: "whole",
    to: Math.max(trends.now, ahead.at(-1)?.[0] ?? 0),
    now: trends.now,
    limits: limitsOn("flow_m3s", "flow.predicted", "flow.forecast.high"),
    shades: [
      { label: t("Freshet"), weak: true, spans: past.filter((day) => day[4]).map(([time]) => [time, time + DAY_S]) },
      shade(trends, "surge", "Surge"),
    ],
    lines: [...(modelled || []), ...measured(trends, "flow_m3s", t("Gauge"), { dots: 6 })],
  };
}
