// The Piper diagram. The daemon does the geometry: x runs from 0 to 2.2, and y upward.

import { h, svg } from "./dom.js";
import { sourceStyle } from "./plots.js";
import { t } from "./words.js";

const SHAPES = [
  "m-2-2h4v4h-4z",
  "m0-2.6l2.6 4.6h-5.2z",
  "m-2.2 0a2.2 2.2 0 1 0 4.4 0a2.2 2.2 0 1 0-4.4 0",
  "m0-2.8l2.8 2.8l-2.8 2.8l-2.8-2.8z",
  "m0 2.6l2.6-4.6h-5.2z",
  "m-2.8-1h5.6v2h-5.6z",
  "m-1-2.8h2v5.6h-2z",
];

const LONG_COURSE = 50;
const TURNS = 8;
const CROWD = 450; // with more dots than this, they are smaller

let alone = null; // the source that the reader has picked out

export function piperFigure(figure, paths, latest, redraw = () => {}) {
  const place = ([x, y]) => [100 * x, 100 * (figure.top - y)].map((units) => units.toFixed(1));
  const line = (points) => `M${points.map(place).join("L")}`;
  const marks = (index, places, scale = 1) =>
    svg("path", {
      d: places.map((at) => `M${at.map((units) => (units / scale).toFixed(1))}${SHAPES[index % SHAPES.length]}`).join(""),
      fill: sourceStyle(index).colour,
      transform: `scale(${scale})`,
      class: alone === null || alone === figure.sources[index] || !figure.sources.includes(alone) ? null : "faded",
    });
  // The sources take turns, a few dots at a time, or the last would cover all the others.
  const own = figure.sources.map((_, index) => figure.dots.filter((dot) => dot[2] === index).map(place));
  const scale = figure.dots.length > CROWD ? 0.55 : 0.9;
  const known = Array.from({ length: TURNS }, (_, turn) =>
    own.map((places, index) => marks(index, places.filter((_, number) => number % TURNS === turn), scale)));
  const choose = (source, index) =>
    h("button", { onclick: () => redraw((alone = alone === source ? null : source)), "aria-pressed": String(alone === source), title: t("Show only this source") },
      key(marks(index, [[0, 0]]), source));
  const course = paths.filter((points) => points.length).map((points) => {
    const [cx, cy] = place(points.at(-1));
    return [svg("path", { class: points.length > LONG_COURSE ? "course long" : "course", d: line(points) }), svg("circle", { class: "latest", cx, cy, r: 3.2 })];
  });
  const labels = figure.labels.map((label) => {
    const [x, y] = place(label);
    return svg("text", { x, y: Number(y) + 3 }, label[2]);
  });
  const key = (swatch, label) => h("span", svg("svg", { viewBox: "-5 -3.5 10 7", class: "key" }, swatch), label);
  return h("figure.card.piper", { "data-key": "piper" },
    h("figcaption",
      h("h3", t("Piper diagram"), " ", h("small", "% meq")),
      h("span.legend",
        figure.sources.map(choose),
        paths.some((points) => points.length > 1) && key(svg("path", { class: "course", d: "M-5 0H5" }), t("This station")),
        course.length > 0 && key(svg("circle", { class: "latest", r: 2.4 }), t(latest)))),
    svg("svg", { viewBox: "-8 4 236 210", role: "img", "aria-label": t("Piper diagram") },
      svg("path", { class: "grid", d: figure.grid.map(line).join("") }),
      svg("path", { class: "outline", d: figure.outlines.map(line).join("") }),
      svg("g", { class: "known" }, known),
      labels,
      course));
}
