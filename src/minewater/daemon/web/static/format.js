// Numbers, ages and times. Every time is the daemon's, in the site's zone, never this screen's.

import { mine } from "./daemon.js";
import { entry, t } from "./words.js";

export const seconds = (iso) => Date.parse(iso) / 1000;
/** The daemon gives the page its values in the site's units. */
export const unitOf = (name, station) => entry(station?.units, name) ?? entry(mine.site.units, name) ?? "";

/** No model is ever sure. */
export const percent = (share) => (share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`);

/** A bound such as "<1" stays as the lab gave it. */
export function number(value) {
  if (typeof value === "string") return value;
  return String(Math.abs(value) >= 1e5 ? Math.round(value) : Number(value.toPrecision(5)));
}

export function duration(span_s) {
  const [size_s, unit] = [[86400, "{} d"], [3600, "{} h"], [60, "{} min"]].find(
    ([size]) => span_s >= 2 * size,
  ) ?? [1, "{} s"];
  return t(unit, Math.floor(Math.max(span_s, 0) / size_s));
}

export const spanName = (span) => t(span.endsWith("h") ? "{} h" : "{} d", parseInt(span));

export const ago = (time_s) =>
  mine.live.now - time_s < 1 ? t("just now") : t("{} ago", duration(mine.live.now - time_s));

/** "2027-03-01 06:05:00" at the site, by the daemon's zone rules. A browser's may be older. */
export function siteTime(time_s) {
  const { offsets } = mine.site;
  const [, offset_s] = offsets.filter(([from_s]) => from_s <= time_s).pop() ?? offsets[0];
  return stamp(new Date((time_s + offset_s) * 1000).toISOString());
}

/** The daemon's ISO times are already the site's. */
export const stamp = (iso) => iso.slice(0, 19).replace("T", " ");
