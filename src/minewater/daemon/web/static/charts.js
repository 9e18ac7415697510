// Draws the plots of plots.js with uPlot. They share one period and one cursor.

import { timeTicks, valueLabels } from "./axes.js";
import { mine } from "./daemon.js";
import { h, svg } from "./dom.js";
import { DAY_S, number } from "./format.js";
import { REACH_PX, steer } from "./gestures.js";
import { markColour, markShape } from "./marks.js";
import { placeOf, readOut } from "./readout.js";
import { limitName } from "./signals.js";
import { t } from "./words.js";

const WEEK_S = 7 * DAY_S;
const BAND_ALPHA = "40";
const DOT_ROOM_PX = 7; // with this much for each reading, each has a dot
const FAR_LIMIT = 2; // times the range of the values
const TRIANGLES = { "<": "m-4-3h8l-4 7z", ">": "m-4 3h8l-4-7z" };
const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const rem = () => parseFloat(style("font-size"));
const font = (scale = 1) => `${Math.round(0.78 * rem()) * scale}px ${style("font-family")}`;

/** `wide` holds the keys of those that the reader has enlarged. */
export function figure(plot, wide, redraw) {
  const shades = plot.shades.filter(({ spans }) => spans.length).map((own) => ({ ...own, area: true }));
  const legend = [...plot.lines.filter(({ label }) => label !== plot.title), ...shades].map(legendEntry);
  const chart = { "data-keep": true, "data-plot": plot.key, tabindex: 0, role: "application", "aria-label": plot.title };
  const onclick = () => redraw(wide.delete(plot.key) || wide.add(plot.key));
  const label = t("Enlarge {}", plot.title);
  const enlarge = h("button.enlarge", { onclick, title: label, "aria-label": label, "aria-pressed": String(wide.has(plot.key)) }, "↔");
  return h("figure.card", { class: wide.has(plot.key) ? "whole" : plot.size, "data-key": plot.key },
    h("figcaption", h("h3", plot.title, " ", h("small", plot.unit), plot.size !== "whole" && enlarge), h("span.legend", legend)),
    h("div.chart", { ...chart, "aria-describedby": "chart-keys" }));
}

function legendEntry({ label, colour, dash, dots, hollow, area, below, bound }) {
  const line = { d: "M0 6H24", stroke: colour, "stroke-width": 2.5, "stroke-dasharray": dash?.join(" ") };
  const dot = { cx: 12, cy: 6, r: 3.5, stroke: colour, "stroke-width": 1.5, fill: hollow ? "none" : colour };
  const patch = { width: 24, height: 12, fill: colour + (below ? BAND_ALPHA : "") };
  const path = bound ? { d: `M12 6${TRIANGLES[bound]}`, stroke: colour, fill: "#fff" } : line;
  const swatch = area || below ? svg("rect", patch) : dots ? svg("circle", dot) : svg("path", path);
  return h("span", svg("svg", { viewBox: "0 0 24 12", "aria-hidden": "true" }, swatch), label);
}

export class Charts {
  #drawn = new Map();
  #period;
  #active; // the place of the chart that holds the cursor
  time_s = null; // of the cursor

  constructor(period) {
    this.#period = period;
  }

  /** Brings the charts under `root` into step with `plots`. */
  draw(root, plots) {
    const places = [...(root?.querySelectorAll("[data-plot]") ?? [])];
    const sizes = places.map((place) => ({ width: place.clientWidth, height: place.clientHeight }));
    const stale = this.#drawn;
    this.#drawn = new Map();
    for (const plot of plots) {
      const at = places.findIndex((element) => element.dataset.plot === plot.key);
      const looks = plot.lines.map(({ label, dots, width }) => [label, dots, width]);
      const shape = JSON.stringify([looks, sizes[at], rem()]);
      const kept = stale.get(plot.key)?.place === places[at];
      const chart = kept ? stale.get(plot.key) : this.#make(places[at]);
      if (kept) stale.delete(plot.key);
      const isNews = chart.plot !== plot;
      chart.plot = plot;
      if (chart.shape !== shape) {
        chart.canvas?.destroy();
        chart.canvas = new uPlot({ ...sizes[at], ...options(chart, () => this.#readOut(chart)) }, dataOf(plot), chart.place);
        chart.canvas.over.append(chart.band, chart.line, chart.note);
      } else if (isNews) chart.canvas.setData(dataOf(plot));
      this.#drawn.set(plot.key, Object.assign(chart, { shape }));
    }
    for (const chart of stale.values()) chart.canvas.destroy();
    this.rescale();
  }

  #make(place) {
    const [band, line] = ["span.selection", "span.cursor"].map((selector) => h(selector, { hidden: true }));
    const chart = { place, band, line, note: h("span.readout"), isZoomed: () => Boolean(this.#period.fixed) };
    chart.range = () => {
      const [from, to] = this.#period.range;
      // A period that follows the clock takes in a forecast, unless that would crush it.
      const looksAhead = this.#period.span && to - from >= WEEK_S;
      return [from, Math.max(to, (looksAhead && chart.plot.ahead) || to)];
    };
    steer(chart, this.#period, this);
    return chart;
  }

  /** Shows what the charts already have over the period as it now is. */
  rescale() {
    for (const { canvas, range } of this.#drawn.values()) {
      const [min, max] = range();
      if (min !== canvas.scales.x.min || max !== canvas.scales.x.max) canvas.setScale("x", { min, max });
    }
  }

  moveTo(time_s, chart) {
    [this.time_s, this.#active] = [time_s, chart?.place];
    for (const chart of this.#drawn.values()) this.#readOut(chart);
  }

  #readOut({ canvas, plot, place, line, note, range }) {
    const [from, to] = range();
    const share = (this.time_s - from) / (to - from);
    line.hidden = this.time_s === null || share < 0 || share > 1;
    line.style.left = `${100 * share}%`;
    note.ariaLive = place === document.activeElement ? "polite" : "off";
    note.classList.toggle("right", share < 0.5);
    const reach_s = ((to - from) * REACH_PX * devicePixelRatio) / canvas.bbox.width;
    const text = line.hidden ? "" : readOut(plot, this.time_s, reach_s, place === this.#active);
    if (note.textContent !== text) note.textContent = text;
  }
}

/** A band is two of uPlot's series. */
const parts = (plot) => plot.lines.flatMap((line) => (line.below ? [line, { ...line, ...line.below, below: null }] : [line]));
const dataOf = (plot) => (plot.lines.length ? uPlot.join(parts(plot).map(({ times, values }) => [times, values])) : [[], []]);

function options(chart, onDraw) {
  const lines = parts(chart.plot);
  const size_px = rem();
  const axis = { font: font(), stroke: style("--soft"), grid: { stroke: "#0000000f", width: 1 }, ticks: { show: false } };
  const ticks = () => timeTicks(...chart.range(), chart.place.clientWidth / (5.2 * size_px));
  return {
    padding: [0.6 * size_px, 1.5 * size_px, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    select: { show: false },
    scales: { x: { time: false, range: chart.range }, y: { range: () => chart.plot.range ?? valueRange(chart.plot, chart.range(), chart.isZoomed()) } },
    axes: [
      { ...axis, size: 1.7 * size_px, splits: () => ticks().map(([time]) => time), values: () => ticks().map(([, label]) => label) },
      {
        ...axis,
        size: (_, labels) => size_px * Math.max(3.2, ...(labels ?? []).map((label) => 0.8 + 0.48 * label.length)),
        space: 1.3 * size_px,
        values: (_, values) => valueLabels(values.map((value) => value * (chart.plot.scale ?? 1))),
      },
    ],
    series: [{}, ...(lines.length ? lines.map(series) : [{}])],
    bands: lines.flatMap((line, place) =>
      line.below ? [{ series: [place + 1, place + 2], fill: line.colour + BAND_ALPHA }] : []),
    hooks: {
      drawClear: [(canvas) => clipped(canvas, chart.plot, drawShades)],
      draw: [(canvas) => [drawLimits, drawBounds, drawMarks].forEach((draw) => clipped(canvas, chart.plot, draw, rem() / 3)), onDraw],
    },
  };
}

function series({ colour, dash, width = 1.6, dots, hollow, area, bound, steps }) {
  // With no neighbour a value has no line, and must not vanish.
  function dotted(canvas, place) {
    const [times, values, { min, max }] = [canvas.data[0], canvas.data[place], canvas.scales.x];
    const held = [...values.keys()].filter((at) => values[at] !== undefined && min <= times[at] && times[at] <= max);
    const lacks = (at) => (values[held[at]] ?? null) === null;
    const roomy = held.length * DOT_ROOM_PX * devicePixelRatio < canvas.bbox.width;
    return held.filter((_, at) => !lacks(at) && (roomy || (lacks(at - 1) && lacks(at + 1))));
  }
  const zoom = Math.max(1, rem() / 18); // on a wall, lines grow with the text
  const points = { size: zoom * (dots ?? 4.5), width: zoom * 1.5, stroke: colour, fill: hollow ? "#fff" : colour };
  return {
    stroke: colour,
    width: zoom * width,
    dash: dash?.map((length) => zoom * length * devicePixelRatio),
    fill: area ? colour : undefined,
    points: { ...points, show: Boolean(dots), filter: dots || bound || steps || area ? null : dotted },
    ...((dots || bound) && { paths: () => null }),
  };
}

/**
 * Of what shows, with both ends of a day that is only partly in view, and of the limits.
 * Once someone has zoomed in, a far limit is left out: it would flatten what they came to see.
 */
function valueRange(plot, [from, to], isZoomed) {
  const shown = parts(plot).flatMap(({ times, values, steps }) => {
    const [first, end] = [placeOf(times, from), placeOf(times, to + 1e-3)];
    return values.slice(steps && first < times.length ? Math.max(first - 1, 0) : first, end);
  });
  const extremes = (values) => [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0] ?? 0));
  const values = shown.filter(Number.isFinite);
  const [least, most] = extremes(values);
  const isFar = (limit) => isZoomed && most > least && Math.max(limit - most, least - limit) > FAR_LIMIT * (most - least);
  const limits = plot.limits.map(({ limit }) => limit).filter((limit) => !isFar(limit));
  return uPlot.rangeNum(...extremes([...values, ...limits]), 0.12, true);
}

/** Calls `draw` with the means to place a time and a value on the canvas. A margin keeps the newest mark whole. */
function clipped(canvas, plot, draw, margin_px = 0) {
  const { ctx, bbox } = canvas;
  const { min, max } = canvas.scales.x;
  const x = (time) => Math.round(canvas.valToPos(Math.min(Math.max(time, 2 * min - max), 2 * max - min), "x", true));
  const y = (value) => Math.round(canvas.valToPos(value, "y", true));
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, 0, bbox.width + margin_px * devicePixelRatio, bbox.top + bbox.height);
  ctx.clip();
  ctx.setLineDash([]);
  draw({ ctx, bbox, x, y, px: devicePixelRatio }, plot);
  ctx.restore();
}

function drawShades({ ctx, bbox, x, px }, plot) {
  for (const { colour, spans } of plot.shades) {
    ctx.fillStyle = colour;
    for (const [start, end] of spans) ctx.fillRect(x(start), bbox.top, Math.max(x(end) - x(start), 2), bbox.height);
  }
  ctx.fillStyle = style("--soft");
  if (plot.ahead) ctx.fillRect(x(mine.live.now), bbox.top, px, bbox.height);
}

/** Grey, as a limit is not an alarm. One that is off the scale is named at the edge that it lies beyond. */
function drawLimits({ ctx, bbox, y, px }, plot) {
  Object.assign(ctx, { font: font(px), textAlign: "left", textBaseline: "bottom", fillStyle: style("--soft") });
  const values = [...new Set(plot.limits.map(({ limit }) => limit))].sort((a, b) => a - b);
  const [top, bottom] = [bbox.top, bbox.top + bbox.height];
  const [above, below] = [values.find((value) => y(value) < top), values.findLast((value) => y(value) > bottom)];
  for (const value of values.filter((value) => !(value > above || value < below))) {
    const arrow = value === above ? "↑ " : value === below ? "↓ " : "";
    for (let x = 0; !arrow && x < bbox.width; x += 9 * px) ctx.fillRect(bbox.left + x, y(value), 5 * px, px);
    const rules = plot.limits.filter(({ limit }) => limit === value).map(({ rule }) => limitName(rule));
    const text = arrow + t("Limit {}: {}", number(value * (plot.scale ?? 1)), rules.join(", "));
    ctx.fillText(text, bbox.left + 4 * px, Math.max(Math.min(y(value), bottom) - 2 * px, rem() * px), bbox.width - 8 * px);
  }
}

function stamp(ctx, shape, x, y, scale) {
  const path = new Path2D();
  path.addPath(new Path2D(`M0 0${shape}`), new DOMMatrix([scale, 0, 0, scale, x, y]));
  ctx.fill(path);
  ctx.stroke(path);
}

/** A bound is drawn at its limit, pointing to where the value lies. */
function drawBounds({ ctx, x, y, px }, plot) {
  for (const { bound, colour, times, values } of plot.lines.filter((line) => line.bound)) {
    Object.assign(ctx, { strokeStyle: colour, fillStyle: "#fff", lineWidth: px });
    times.forEach((time, place) => stamp(ctx, TRIANGLES[bound], x(time), y(values[place]), px));
  }
}

function drawMarks({ ctx, bbox, x, px }, plot) {
  const scale = (px * rem()) / 18;
  for (const mark of plot.marks) {
    Object.assign(ctx, { fillStyle: markColour(mark.level), strokeStyle: "#fff", lineWidth: px / 2, globalAlpha: 0.3 });
    if (plot.marks.length * 4 * DOT_ROOM_PX * px < bbox.width) ctx.fillRect(x(mark.at), bbox.top, px, bbox.height);
    ctx.globalAlpha = 1;
    stamp(ctx, markShape(mark), x(mark.at), 5.5 * scale, scale);
  }
}
