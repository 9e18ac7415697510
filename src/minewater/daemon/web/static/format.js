// Numbers, ages and times. Every time is the daemon's, in the site's zone, never this screen's.

import { mine } from "./daemon.js";
import { entry, t } from "./words.js";

export const DAY_S = 86400;
const WRITTEN_DIGITS = 8; // no instrument gives more

export const seconds = (iso) => Date.parse(iso) / 1000;
/** The daemon gives the page its values in the site's units. */
export const unitOf = (name, station) => entry(station?.units, name) ?? entry(mine.site.units, name) ?? "";

/** No model is ever sure. */
export const percent = (share) => (share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`);

/**
 * A reading keeps the digits that it came with, and a bound such as "<1" stays as the lab gave it.
 * Only the long tail that arithmetic leaves is cut, to `digits` but never to under three decimals.
 */
export function number(value, digits = 5) {
  if (typeof value === "string") return value;
  const short = Number(value.toPrecision(WRITTEN_DIGITS));
  if (short === Number(value.toPrecision(14))) return String(short);
  return String(Number(Math.abs(value) < 10 ** (digits - 3) ? value.toPrecision(digits) : value.toFixed(3)));
}

function rounded(value, digits, round) {
  const step = 10 ** (Math.floor(Math.log10(Math.abs(value) || 1)) + 1 - digits);
  return Number((round(Number((value / step).toPrecision(12))) * step).toPrecision(12));
}

/** For "up to" and the ends of an interval, which rounding must never narrow. */
export const atMost = (value, digits = 2) => rounded(value, digits, Math.ceil);
export const atLeast = (value, digits = 2) => rounded(value, digits, Math.floor);

export function duration(span_s) {
  const [size_s, unit] = [[DAY_S, "{} d"], [3600, "{} h"], [60, "{} min"]].find(
    ([size]) => span_s >= 2 * size,
  ) ?? [1, "{} s"];
  return t(unit, Math.floor(Math.max(span_s, 0) / size_s));
}

export const spanName = (span) =>
  span === "all" ? t("Whole record") : t(span.endsWith("h") ? "{} h" : "{} d", parseInt(span));

export const ago = (time_s) =>
  mine.live.now - time_s < 1 ? t("just now") : t("{} ago", duration(mine.live.now - time_s));

/** By the daemon's zone rules. A browser's may be older. */
function offsetAt(time_s) {
  const { offsets } = mine.site;
  return (offsets.findLast(([from_s]) => from_s <= time_s) ?? offsets[0])[1];
}

/** What the site's clocks read, counted as if they kept UTC: each of its days is DAY_S long. */
export const toWall = (time_s) => time_s + offsetAt(time_s);

/** The first instant at which they read so, or for a time that they skip, as far after the jump. */
export function fromWall(wall_s) {
  const [before, after] = [-DAY_S, DAY_S].map((shift_s) => wall_s - offsetAt(wall_s + shift_s));
  return [before, after].find((time_s) => toWall(time_s) === wall_s) ?? before;
}

/** The start of the site's day, so many days on. When the clocks change, a day is not 24 hours. */
export const daysAfter = (time_s, days) => fromWall((Math.floor(toWall(time_s) / DAY_S) + days) * DAY_S);

/** "2027-03-01 06:05:00" at the site. */
export const siteTime = (time_s) => stamp(new Date(toWall(time_s) * 1000).toISOString());
export const siteDate = (time_s) => siteTime(time_s).slice(0, 10);

/** The daemon's ISO times are already the site's. */
export const stamp = (iso) => iso.slice(0, 19).replace("T", " ");
