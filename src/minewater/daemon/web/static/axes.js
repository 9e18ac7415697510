// A chart's ticks and their labels. Times are the site's, and no label is rounded.

import { DAY_S, fromWall, siteTime, toWall } from "./format.js";

const MONTH_S = 30.4 * DAY_S;
const MONDAY_S = 4 * DAY_S; // the first after 1970 began
const STEPS_S = [
  ...[1, 60].flatMap((unit_s) => [1, 2, 5, 10, 15, 30].map((count) => count * unit_s)),
  ...[1, 2, 3, 6, 12, 24, 48, 7 * 24, 14 * 24].map((hours) => hours * 3600),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 2400].map((months) => months * MONTH_S),
];

/** At most about `count`, each as its time and its label. */
export function timeTicks(from, to, count) {
  const step_s = STEPS_S.find((step) => step * count >= to - from) ?? STEPS_S.at(-1);
  const times = step_s < MONTH_S ? evenly(from, to, step_s) : monthly(from, to, Math.round(step_s / MONTH_S));
  return [...new Set(times)].filter((time) => from <= time && time <= to).map((time) => [time, label(time, step_s)]);
}

function evenly(from, to, step_s) {
  // Steps of under two hours go by elapsed time, and so show an hour that repeats twice.
  const shift_s = toWall(from) - from;
  const first = Math.floor((from + shift_s - MONDAY_S) / step_s) * step_s + MONDAY_S;
  return Array.from({ length: Math.ceil((to - from) / step_s) + 2 }, (_, number) => first + number * step_s)
    .map((wall_s) => (step_s <= 3600 ? wall_s - shift_s : fromWall(wall_s)));
}

function monthly(from, to, step) {
  const first = Math.floor((12 * parseInt(siteTime(from))) / step) * step;
  return Array.from({ length: Math.ceil(((to - from) / MONTH_S + 12) / step) + 2 }, (_, number) =>
    fromWall(Date.UTC(2000, first + number * step - 12 * 2000) / 1000));
}

function label(time_s, step_s) {
  const text = siteTime(time_s);
  if (step_s >= MONTH_S) return text.slice(0, step_s >= 12 * MONTH_S ? 4 : 7);
  if (step_s >= DAY_S || text.endsWith("00:00:00")) return text.slice(5, 10);
  return text.slice(11, step_s < 60 ? 19 : 16);
}

/** All with as many decimals as any needs. */
export function valueLabels(ticks) {
  const isExact = (decimals) => ticks.every((tick) => Number(tick.toFixed(decimals)) === Number(tick.toPrecision(13)));
  const decimals = [...Array(13).keys()].find(isExact);
  return ticks.map((tick) => (decimals === undefined ? String(Number(tick.toPrecision(13))) : tick.toFixed(decimals)));
}
