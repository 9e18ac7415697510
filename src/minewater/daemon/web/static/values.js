// A station's latest values, and what its models make of them.

import { mine } from "./daemon.js";
import { h } from "./dom.js";
import { ago, atMost, number, seconds, unitOf } from "./format.js";
import { asTitle, isPercent } from "./signals.js";
import { line, sourceLines, waterOf } from "./water.js";
import { entry, quantityName, t } from "./words.js";

const LEADING = ["flow_m3s", "level_m", "EC", "water_temp_c", "turbidity_ntu", "pH"];
const FAIL = 4;
const HIGHEST = "flow.forecast.high";
const OUTLOOK_LASTS_S = 4 * 86400; // as long as `weather-gap` waits

export const isSignal = (name) => /^((source|flow|storage|limit)\.|freshet$|change(\.rare)?$|surge$)/.test(name);

/** What an operator looks at first comes first. */
export function inOrder(names) {
  const rank = (name) => (LEADING.includes(name) ? LEADING.indexOf(name) : LEADING.length);
  return names.filter((name) => !isSignal(name)).sort((one, other) => rank(one) - rank(other));
}

/** With `brief`, the flags share one mark, so that a card keeps its height. */
export function valueRow(station, name, withAge, brief) {
  const value = station.values[name];
  const checks = Object.entries(entry(station.flags, name) ?? {});
  const mark = (flag) => (flag === FAIL ? "✕" : "?");
  const words = checks.map(([check, flag]) => `${mark(flag)} ${t(check)}`);
  const worst = mark(Math.max(...checks.map(([, flag]) => flag)));
  const flags = brief && words.length > 0
    ? h("span.flag", { title: words.join(", "), role: "img", "aria-label": words.join(", ") }, worst)
    : words.map((text) => h("span.flag", text));
  return h("tr",
    h("th", entry(station.labels, name) ? asTitle(station.labels[name]) : quantityName(name), " ", flags),
    h("td.figure", isPercent(name) ? (100 * value).toFixed(1) : number(value, isSignal(name) ? 4 : 5)),
    h("td.unit", unitOf(name, station) || (isPercent(name) && "%")),
    withAge(name) && h("td.age", ago(seconds(station.times[name]))));
}

/** The week ahead runs from the day after its stamp, and must not pass for new once that is old. */
function outlook(station) {
  const high = station.values[HIGHEST];
  if (high === undefined) return null;
  const made = station.times[HIGHEST];
  if (mine.live.now - seconds(made) > OUTLOOK_LASTS_S) {
    return line("Outlook", t("expired: no weather since {}", made.slice(0, 10)));
  }
  const usual = assumesUsualWeather(station) ? t(", assuming usual weather") : "";
  return line("Next 7 days", t("up to {} {}", atMost(high), unitOf("flow_m3s")) + usual);
}

export const assumesUsualWeather = (station) => !(station.values["flow.forecast_days"] >= 7);

/** A line or two on what the models say. `inFull`, every answer gives its age, and the week ahead has a card. */
export function verdicts(station, inFull) {
  const ageOf = (time_s) => (inFull ? time_s > -Infinity : time_s < seconds(station.time)) && ago(time_s);
  return [
    sourceLines(waterOf(station), ageOf),
    !inFull && outlook(station),
    station.values.freshet === 1 && line("Season", t("Freshet")),
  ];
}
