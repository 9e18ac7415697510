// Which charts a station has, and what is on each.

import { DAY_S, atLeast, atMost, daysAfter, number, percent, seconds, unitOf } from "./format.js";
import { byLevel, markReads } from "./marks.js";
import { asTitle, hasOwnChart, isMinor, isPercent } from "./signals.js";
import { assumesUsualWeather, inOrder, isSignal } from "./values.js";
import { likely, ofTheWater } from "./water.js";
import { entry, t } from "./words.js";

const INK = "#2b333b";
const OTHER = "#0e8a7d"; // the station that is laid over
const MODEL = "#3f76a0";
const FLAGGED = "#8a2a8f";
const [WEAK, STRONG, UNKNOWN] = ["#ece9e0", "#ddd5c5", "#cfd4d8"];
const SUSPECT = 3;
export const SIGNS = ["", "<", ">"];
const READ_DIGITS = 7;
const CROWD = 400; // more gaugings than this are drawn as a fine line
const MIXTURE_BUCKETS = 4; // as in outline.py
const CHEMISTRY = ["Na+K", "Na", "Ca", "Mg", "Cl", "SO4", "HCO3", "pH", "EC", "TDS"];
// Paul Tol's muted scheme, which colour-blind readers can tell apart, and which has no alarm's colour.
// Each source also has its own dash, and its own shape.
const HUES = ["#332288", "#44aa99", "#cc6677", "#999933", "#5fb4e0", "#882255", "#117733", "#aa4499", "#555555"];
const DASHES = [[], [8, 4], [2, 3], [10, 3, 2, 3], [4, 4], [14, 4], [1, 5]];

export const sourceStyle = (index) => ({ colour: HUES[index % HUES.length], dash: DASHES[index % DASHES.length] });

/**
 * `other` is the `station` and `trends` that are laid over, if any are.
 * `seen` gathers the charts' keys: one that has shown stays, or panning would shuffle them.
 */
export function plotsOf(station, trends, other, seen, withMinor) {
  const theirs = (other?.trends.marks ?? []).map((mark) => ({ ...mark, title: `${other.station.station} · ${mark.title}` }));
  const marks = [...trends.marks, ...theirs];
  const frame = { limits: [], shades: [], marks: byLevel(marks), markReads: markReads(marks) };
  const limitsOn = (...signals) => station.limits.filter((limit) => signals.includes(limit.signal));
  const sides = [{ station, trends, colour: INK }, other && { ...other, colour: OTHER }].filter(Boolean);
  const unitAt = (side, name) => entry(side.trends.series, name)?.unit || unitOf(name, side.station) || (isPercent(name) ? "%" : "");
  const linesOf = (name, unit, label) =>
    sides
      .filter((side) => unitAt(side, name) === unit)
      .flatMap((side) => measured(side, name, unit, other ? side.station.station : label));
  const quantities = new Map(seen.quantities);
  for (const side of sides) {
    for (const [name, series] of Object.entries(side.trends.series)) {
      if ((isSignal(name) && !hasOwnChart(name)) || (isMinor(name) && !withMinor)) continue;
      // Two stations may give one name to things of different units, which one axis cannot hold.
      const unit = unitAt(side, name);
      const key = `measured ${name}${unit === unitAt(sides[0], name) ? "" : ` ${unit}`}`;
      if (!(station.has_flow_model && name === "flow_m3s")) quantities.set(key, { key, name, unit, title: isSignal(name) ? asTitle(series.label) : series.label });
    }
  }
  const order = inOrder([...quantities.values()].map(({ name }) => name));
  const rank = ({ name }) => (order.includes(name) ? order.indexOf(name) : order.length);
  const plots = [
    station.has_flow_model && hydrograph(station, trends, limitsOn, linesOf("flow_m3s", unitOf("flow_m3s"), t("Gauge"))),
    ...sourcePlots(station, trends),
    ...[...quantities.values()].sort((a, b) => rank(a) - rank(b)).map(({ key, name, unit, title }) => ({
      key,
      title,
      scale: isPercent(name) ? 100 : 1,
      unit,
      limits: key === `measured ${name}` ? limitsOn(name) : [],
      lines: linesOf(name, unit, title),
      shades: shadesOf(name, trends),
    })),
  ].filter((plot) => plot && (plot.lines.length || seen.keys.has(plot.key)));
  Object.assign(seen, { quantities, keys: new Set(plots.map(({ key }) => key)) });
  return plots.map((plot) => ({ ...frame, ...plot, reads: plot.lines.flatMap(({ read }) => read ?? []) }));
}

/** While a signal was 1, and no further than its readings reach. Weaker evidence has the lighter shade. */
function shade(trends, signal, label, colour) {
  const series = trends.series[signal];
  const { times = [], values } = series ? broken(series.times, series.values, trends.bucket_s) : {};
  const spans = times.flatMap((time, place) =>
    values[place] ? [[time, values[place + 1] === null ? time : times[place + 1] ?? time]] : []);
  return { label, spans, colour };
}

const ofWater = (trends) => [
  shade(trends, "source.unusual", t("Unusual water"), WEAK),
  shade(trends, "source.intrusion", t("Intrusion"), STRONG),
];

function shadesOf(name, trends) {
  if (isSignal(name)) return [];
  if (CHEMISTRY.includes(name) && trends.series["source.intrusion"]) return ofWater(trends);
  const change = shade(trends, "change", t("Change at this station"), WEAK);
  return name === "flow_m3s" ? [change, shade(trends, "surge", t("Surge"), STRONG)] : [change];
}

const gapsOf = (times) => times.slice(1).map((time, place) => time - times[place]);
const median = (numbers) => [...numbers].sort((a, b) => a - b)[numbers.length >> 1];

/** A line never crosses a silence, or the chart would show readings that nobody took. */
export function broken(times, values, bucket_s, usual_s = median(gapsOf(times))) {
  const gaps = gapsOf(times);
  const longest_s = Math.max(3 * usual_s, 2 * bucket_s);
  const line = { times: [], values: [] };
  times.forEach((time, place) => {
    if (gaps[place - 1] > longest_s) {
      line.times.push(time - gaps[place - 1] / 2);
      line.values.push(null);
    }
    line.times.push(time);
    line.values.push(values[place]);
  });
  return line;
}

/** Two samples of one time must both show. */
function apart(times) {
  let last = -Infinity;
  return times.map((time) => (last = time > last ? time : last + 1e-3));
}

/** A bound such as "<0.5" is no measurement, so the line does not pass through it. */
function measured({ trends, colour }, name, unit, label) {
  const series = entry(trends.series, name);
  if (!series) return [];
  const { values, flags, bounds } = series;
  const times = apart(series.times);
  const some = (keep, mark) => {
    const only = (list) => list.filter((_, place) => keep(place));
    return { times: only(times), values: only(values), ...mark };
  };
  const doubt = (flag) => (flag ? ` (${flag === SUSPECT ? t("suspect") : t("failed")})` : "");
  const figure = (value) => (isPercent(name) ? percent(value) : `${number(value, isSignal(name) ? 4 : READ_DIGITS)} ${unit}`.trim());
  const text = (place) => `${label} ${SIGNS[bounds[place]]}${figure(values[place])}${doubt(flags[place])}`;
  const exact = values.map((value, place) => (bounds[place] ? null : value));
  return [
    { label, colour, ...broken(times, exact, trends.bucket_s), read: { times, text } },
    some((place) => flags[place] === SUSPECT, { label: t("suspect"), colour: FLAGGED, dots: 9, hollow: true }),
    some((place) => flags[place] > SUSPECT, { label: t("failed"), colour: FLAGGED, dots: 9 }),
    some((place) => bounds[place] === 1, { label: t("less than"), colour, bound: "<" }),
    some((place) => bounds[place] === 2, { label: t("more than"), colour, bound: ">" }),
  ].filter((line) => line.times.length);
}

function sourcePlots(station, trends) {
  const of = (kind, names, style) =>
    names.map((name, index) => ({ name, ...entry(trends.series, `source.${kind}.${name}`), ...style(name, index) }))
      .filter((line) => line.times);
  const ofSource = (label, index) => ({ label, ...sourceStyle(index) });
  const ofGroup = (name) => ({ label: `${name} (${t("group")})`, colour: INK });
  const probabilities = [...of("probability", station.sources, ofSource), ...of("group", station.groups, ofGroup)].map((line) => ({
    ...line,
    ...broken(apart(line.times), line.values, trends.bucket_s),
    width: line.thinned ? 1.2 : 2.2,
    read: { times: apart(line.times), text: (place) => `${line.label} ${likely(line.values[place])}` },
  }));
  const shares = stacked(of("share", station.sources, ofSource), trends);
  const unknown = shade(trends, "source.unknown", t("Unknown water"), UNKNOWN);
  const limits = station.limits.filter((limit) => /^source\.(probability|group)\./.test(limit.signal));
  const common = { scale: 100, range: [0, 1], size: shares.length ? "half" : null };
  return [
    { ...common, key: "probability", title: t("Source probability"), unit: t("% likely"), lines: probabilities, limits, shades: [...ofWater(trends), unknown] },
    { ...common, key: "mixture", title: t("Mixture"), unit: t("% of the water"), lines: shares, shades: [unknown] },
  ];
}

/** Each share is drawn on top of those before it. A source that an answer leaves out has none. */
function stacked(lines, trends) {
  const byTime = (series) => new Map(series?.times.map((time, place) => [time, series.values[place]]));
  const times = [...new Set(lines.flatMap((line) => line.times))].sort((a, b) => a - b);
  const usual_s = median(gapsOf(trends.series["source.unknown"]?.times ?? times)); // not every answer has shares
  const bucket_s = trends.bucket_s * (lines.some(({ thinned }) => thinned) ? MIXTURE_BUCKETS : 1);
  let sums = times.map(() => 0);
  return lines
    .map((line) => {
      const [shares, lows, highs] = ["", "_low", "_high"].map((end) => byTime(entry(trends.series, `source.share${end}.${line.name}`)));
      const answer = (time) => ({ share: shares.get(time), low: lows.get(time), high: highs.get(time) });
      const read = { times: line.times, text: (place) => `${line.label} ${ofTheWater(answer(line.times[place])).join(" ")}` };
      sums = sums.map((sum, place) => sum + (shares.get(times[place]) ?? 0));
      return { ...line, ...widened(broken(times, sums, bucket_s, usual_s), bucket_s), colour: paler(line.colour), read, area: true, width: 0 };
    })
    .reverse();
}

/** An answer with no neighbour would have no area, so it becomes a narrow bar. */
function widened({ times, values }, bucket_s) {
  const isAlone = (place) => [-1, 1].every((side) => (values[place + side] ?? null) === null) && values[place] !== null;
  const spread = (list, both) => list.flatMap((one, place) => (isAlone(place) ? both(one) : [one]));
  return { times: spread(times, (time) => [time - 0.9 * bucket_s, time + 0.9 * bucket_s]), values: spread(values, (value) => [value, value]) };
}

/** A wide patch of strong colour would look like an alarm. */
const paler = (colour) => colour.replace(/\w\w/g, (hex) => Math.round(0.55 * parseInt(hex, 16) + 0.45 * 235).toString(16));

/** Each day is its `start`, its `end` and its figures. A day's mean holds for all of it. */
function daily(days, figure) {
  const line = { times: [], values: [], steps: true };
  days.forEach((day, place) => {
    if (day.start > days[place - 1]?.end) {
      line.times.push(days[place - 1].end);
      line.values.push(null);
    }
    line.times.push(day.start, day.end - 1);
    line.values.push(day[figure] ?? null, day[figure] ?? null);
  });
  return line;
}

function hydrograph(station, trends, limitsOn, gauge) {
  const unit = unitOf("flow_m3s");
  const dayOf = ([start, flow, low, high, freshet]) => ({ start, end: daysAfter(start, 1), flow, low, high, freshet });
  const past = trends.flow_days.map(dayOf);
  const ahead = [1, 2, 3, 4, 5, 6, 7]
    .map((lead) => [lead, `flow.forecast.${lead}d`])
    .filter(([, name]) => name in station.values)
    .map(([lead, name]) =>
      dayOf([daysAfter(seconds(station.times[name]), lead), ...["", ".low", ".high"].map((part) => station.values[name + part])]))
    .filter(({ start }) => !past.length || start > past.at(-1).start);
  function modelled(label, days, style) {
    const band = ({ low, high }) => (Number.isFinite(high) ? `\n${t("90% band")} ${atLeast(low, 3)}–${atMost(high, 3)} ${unit}` : "");
    const text = (place) => `${label} ${Number(days[place].flow.toPrecision(3))} ${unit}${band(days[place])}`;
    const read = { times: days.map(({ start }) => start), ends: days.map(({ end }) => end), text };
    return { label, colour: MODEL, width: days.length > CROWD ? 1 : 2, ...daily(days, "flow"), read, ...style };
  }
  const all = [...past, ...ahead];
  const forecast = t("Forecast") + (assumesUsualWeather(station) ? t(", assuming usual weather") : "");
  const lines = [
    { label: t("90% band"), colour: MODEL, width: 0.6, ...daily(all, "high"), below: daily(all, "low") },
    modelled(t("Model"), past),
    modelled(forecast, ahead, { dash: [6, 4] }),
  ];
  return {
    key: "hydrograph",
    title: t("Hydrograph"),
    unit,
    size: "whole",
    ahead: ahead.at(-1)?.end,
    limits: limitsOn("flow_m3s", "flow.predicted", "flow.forecast.high"),
    shades: [
      { label: t("Freshet"), colour: WEAK, spans: past.filter((day) => day.freshet).map(({ start, end }) => [start, end]) },
      shade(trends, "surge", t("Surge"), STRONG),
    ],
    // The model is drawn over the gauge, which would otherwise bury its band.
    lines: [...gauge.map(asGauge), ...lines.filter((line) => line.times.length)],
  };
}

/** Gaugings that are days apart are dots, and a logger's are a line. */
function asGauge(line) {
  if (!line.read) return { ...line, dots: line.dots && 6 };
  const { times } = line.read;
  if (times.length > CROWD) return { ...line, width: 0.8, colour: `${line.colour}70` };
  return median(gapsOf(times)) < DAY_S / 2 ? line : { ...line, dots: 6 };
}
