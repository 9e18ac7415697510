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

const formats = new Map();

/** "2027-03-01 06:05:00" at the site. */
export function siteTime(time_s) {
  const { named_zone, timezone, utc_offset_s } = mine.site;
  if (named_zone && !formats.has(timezone)) formats.set(timezone, formatFor(timezone));
  const format = named_zone && formats.get(timezone);
  if (format) return format.format(time_s * 1000);
  return stamp(new Date((time_s + utc_offset_s) * 1000).toISOString());
}

function formatFor(timeZone) {
  try {
    // Sweden writes dates as ISO 8601 does.
    return new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
  } catch {
    return null; // a zone that this browser has not heard of
  }
}

/** The daemon's ISO times are already the site's. */
export const stamp = (iso) => iso.slice(0, 19).replace("T", " ");
