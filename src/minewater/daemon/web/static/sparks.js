// The small trend on a station's card: its leading quantity, against its limits.

import { get } from "./daemon.js";
import { h, svg } from "./dom.js";
import { number, siteDate, spanName } from "./format.js";
import { SIGNS, broken } from "./plots.js";
import { inOrder } from "./values.js";
import { entry, quantityName, t } from "./words.js";

const RENEW_EVERY_MS = 3000;
const RESTS = 10; // times as long as the last round took

export class Sparks {
  #trends = new Map();
  #dueAt = 0;

  /** Nothing waits for this: a long record must not hold up the latest values. */
  async renew(stations) {
    const began = performance.now();
    if (began < this.#dueAt) return;
    this.#dueAt = Infinity;
    for (const { station, opens, values } of stations) {
      const [only] = inOrder(Object.keys(values));
      const query = { station, only, span: opens.span, ...(opens.ends && { to: opens.ends }) };
      const trends = only && (await get("trends", query).catch(() => null));
      this.#trends.set(station, trends && { ...trends, only, opens });
    }
    this.#dueAt = performance.now() + Math.max(RENEW_EVERY_MS, Math.min(RESTS * (performance.now() - began), 30_000));
  }

  of(station) {
    const trends = this.#trends.get(station.station);
    const series = trends && entry(trends.series, trends.only);
    if (!series) return null;
    const limits = station.limits.filter(({ signal }) => signal === trends.only).map(({ limit }) => limit);
    const [least, most] = [Math.min, Math.max].map((pick) => pick(...series.values, ...limits));
    const extremes = [Math.min, Math.max].map((pick) => series.values.indexOf(pick(...series.values)));
    const { span, ends } = trends.opens;
    const x = (time) => ((100 * (time - trends.since)) / (trends.until - trends.since)).toFixed(1);
    const y = (value) => (most > least ? 90 - (80 * (value - least)) / (most - least) : 50).toFixed(1);
    const { times, values } = broken(series.times, series.values, trends.bucket_s);
    const step = (value, place) =>
      `${(values[place - 1] ?? null) === null ? "M" : "L"}${x(times[place])} ${y(value)}h0`;
    return h("figure.spark",
      h("figcaption",
        h("span", `${quantityName(trends.only)}, ${ends ? t("{} to {}", spanName(span), siteDate(ends)) : spanName(span)}`),
        h("span", extremes.map((place) => SIGNS[series.bounds[place]] + number(series.values[place])).join(" … "))),
      svg("svg", { viewBox: "0 0 101 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        svg("path", { class: "limit", d: limits.map((limit) => `M0 ${y(limit)}H101`).join("") }),
        svg("path", { d: values.map((value, place) => (value === null ? "" : step(value, place))).join("") })));
  }
}
