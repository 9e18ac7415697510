// Draws the plots of plots.js with uPlot.

import { h, svg } from "./dom.js";
import { number, siteTime } from "./format.js";
import { t } from "./words.js";

const shadeColour = ({ weak }) => (weak ? "#e8e3d6" : "#d0c6b2");
const BAND_ALPHA = "38";
const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const rem = () => parseFloat(style("font-size"));
const font = () => `${Math.round(0.78 * rem())}px ${style("font-family")}`;

export function figure(plot) {
  const shades = plot.shades
    .filter(({ spans }) => spans.length)
    .map((own) => ({ label: own.label, colour: shadeColour(own), area: true }));
  const keyed = plot.lines.length > 1 || plot.lines[0].label !== plot.title;
  const legend = [...(keyed ? plot.lines : []), ...shades].map(legendEntry);
  return h("figure.card", { class: plot.size, "data-key": plot.key },
    h("figcaption", h("h3", plot.title, " ", h("small", plot.unit)), h("span.legend", legend)),
    h("div.chart", { "data-keep": true, "data-plot": plot.key, role: "img", "aria-label": plot.title }));
}

function legendEntry({ label, colour, dash, dots, hollow, area, below }) {
  const line = { d: "M0 6H24", stroke: colour, "stroke-width": 2.5, "stroke-dasharray": dash?.join(" ") };
  const dot = { cx: 12, cy: 6, r: 3.5, stroke: colour, "stroke-width": 1.5, fill: hollow ? "none" : colour };
  const patch = { width: 24, height: 12, fill: colour + (below ? BAND_ALPHA : "") };
  const swatch = area || below ? svg("rect", patch) : dots ? svg("circle", dot) : svg("path", line);
  return h("span", svg("svg", { viewBox: "0 0 24 12", "aria-hidden": "true" }, swatch), label);
}

export class Charts {
  #drawn = new Map();

  /** Brings the charts under `root` into step with `plots`. */
  draw(root, plots) {
    const places = [...(root?.querySelectorAll("[data-plot]") ?? [])];
    const stale = this.#drawn;
    this.#drawn = new Map();
    for (const plot of plots) {
      const place = places.find((element) => element.dataset.plot === plot.key);
      const shape = JSON.stringify([plot.lines.map((line) => line.label), place.clientWidth, rem()]);
      let chart = stale.get(plot.key);
      if (chart?.shape === shape && chart.place === place) stale.delete(plot.key);
      else chart = { shape, place };
      chart.plot = plot;
      const data = uPlot.join(parts(plot).map(({ times, values }) => [times, values]));
      if (chart.canvas) chart.canvas.setData(data);
      else chart.canvas = new uPlot(options(chart), data, place);
      this.#drawn.set(plot.key, chart);
    }
    for (const chart of stale.values()) chart.canvas.destroy();
  }
}

/** A band is two of uPlot's series. */
const parts = (plot) =>
  plot.lines.flatMap((line) => (line.below ? [line, { ...line.below, width: 0, label: "" }] : [line]));

function options(chart) {
  const lines = parts(chart.plot);
  const axis = { font: font(), stroke: style("--soft"), grid: { stroke: "#0000000f", width: 1 }, ticks: { show: false } };
  const scaled = (value) => number(value * (chart.plot.scale ?? 1));
  return {
    width: chart.place.clientWidth,
    height: chart.place.clientHeight,
    padding: [0.6 * rem(), 1.3 * rem(), 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    tzDate: (time_s) => new Date(siteTime(time_s).replace(" ", "T")),
    scales: {
      x: { range: () => [chart.plot.from, chart.plot.to] },
      y: { range: (_, least, most) => chart.plot.range ?? rangeWithLimits(chart.plot, least, most) },
    },
    axes: [
      { ...axis, size: 1.7 * rem(), space: 4.5 * rem(), values: timeLabels },
      { ...axis, size: 3.2 * rem(), space: 1.7 * rem(), values: (_, ticks) => ticks.map(scaled) },
    ],
    series: [{}, ...lines.map(series)],
    bands: lines.flatMap((line, place) =>
      line.below ? [{ series: [place + 1, place + 2], fill: line.colour + BAND_ALPHA }] : []),
    hooks: {
      drawClear: [(canvas) => shade(canvas, chart.plot)],
      draw: [(canvas) => drawLimits(canvas, chart.plot)],
      setCursor: [(canvas) => readOut(canvas, chart.plot, scaled)],
    },
  };
}

function series({ colour, dash, width = 1.6, dots, hollow, area }) {
  // With no neighbour a value has no line, and must not vanish.
  const alone = (canvas, place) => {
    const held = [...canvas.data[place].entries()].filter(([, value]) => value !== undefined);
    const lacks = (at) => (held[at]?.[1] ?? null) === null;
    return held.filter((_, at) => !lacks(at) && lacks(at - 1) && lacks(at + 1)).map(([index]) => index);
  };
  const points = { size: dots ?? 5, width: 1.5, stroke: colour, fill: hollow ? "#fff" : colour };
  return {
    stroke: area ? "#fff" : colour,
    width,
    dash: dash?.map((length) => length * devicePixelRatio),
    fill: area ? colour : undefined,
    points: dots ? { ...points, show: true } : { ...points, show: false, filter: width ? alone : null },
    ...(dots && { paths: () => null }),
  };
}

const timeLabels = (_, ticks, __, ___, step_s) =>
  ticks.map((tick) => {
    const text = siteTime(tick);
    return step_s >= 86400 || text.endsWith("00:00:00") ? text.slice(5, 10) : text.slice(11, 16);
  });

function rangeWithLimits(plot, least, most) {
  const values = [least ?? 0, most ?? 1, ...plot.limits.map(({ limit }) => limit)];
  return uPlot.rangeNum(Math.min(...values), Math.max(...values), 0.12, true);
}

function shade(canvas, plot) {
  const { ctx, bbox } = canvas;
  const x = (time) => Math.round(canvas.valToPos(Math.max(time, plot.from), "x", true));
  ctx.save();
  for (const own of plot.shades) {
    ctx.fillStyle = shadeColour(own);
    for (const [start, end] of own.spans) {
      ctx.fillRect(x(start), bbox.top, Math.max(x(end) - x(start), 2), bbox.height);
    }
  }
  ctx.fillStyle = style("--soft");
  if (plot.now) ctx.fillRect(x(plot.now), bbox.top, devicePixelRatio, bbox.height);
  ctx.restore();
}

/** Grey, as a limit is not an alarm. */
function drawLimits(canvas, plot) {
  const { ctx, bbox } = canvas;
  const px = devicePixelRatio;
  ctx.save();
  ctx.font = font().replace(/\d+/, (size) => size * px);
  Object.assign(ctx, { textAlign: "left", textBaseline: "bottom", fillStyle: style("--soft") });
  for (const value of new Set(plot.limits.map(({ limit }) => limit))) {
    const y = Math.round(canvas.valToPos(value, "y", true));
    for (let x = 0; x < bbox.width; x += 9 * px) ctx.fillRect(bbox.left + x, y, 5 * px, px);
    const rules = plot.limits.filter(({ limit }) => limit === value).map(({ rule }) => rule);
    const text = `${t("Limit")}: ${rules.join(", ")}`;
    ctx.fillText(text, bbox.left + 4 * px, Math.max(y - 2 * px, rem() * px), bbox.width - 8 * px);
  }
  ctx.restore();
}

function readOut(canvas, plot, scaled) {
  const note = canvas.over.querySelector(".readout") ?? canvas.over.appendChild(h("span.readout"));
  const { idx } = canvas.cursor;
  const time = canvas.data[0][idx];
  const found = time === undefined ? [] : parts(plot).flatMap((line, place) => {
    const value = line.own?.(time) ?? canvas.data[place + 1][idx];
    return typeof value === "number" && line.width !== 0 ? [`${line.label} ${scaled(value)}`] : [];
  });
  note.textContent = found.length ? [siteTime(time).slice(0, 16), ...found].join("\n") : "";
}
