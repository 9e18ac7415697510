// What a source model says of a water, in the fields of `minewater source identify`.

import { h, table } from "./dom.js";
import { percent } from "./format.js";
import { entry, t } from "./words.js";

const LEAD = 0.1; // by which a source must pass the next to be named alone

const ranked = (odds) => Object.entries(odds ?? {}).sort((one, other) => other[1] - one[1]);
const stated = ([name, probability]) => `${name} ${percent(probability)}`;
export const line = (label, ...text) => h("p.verdict", h("span", t(label)), h("b", text));

/** A station's latest signals, in those fields. */
export function waterOf({ values }) {
  const of = (kind) => {
    const prefix = `source.${kind}.`;
    const own = Object.entries(values).filter(([name]) => name.startsWith(prefix));
    return Object.fromEntries(own.map(([name, value]) => [name.slice(prefix.length), value]));
  };
  const interval = (name, more = "") => ({ share: values[name + more], low: values[`${name}_low${more}`], high: values[`${name}_high${more}`] });
  const other = (kind) => ranked(of(kind)).length > 0 && { probabilities: of(kind) };
  return {
    probabilities: of("probability"),
    groups: of("group"),
    chemistry: other("chemistry"),
    placed: other("placed"),
    shares: Object.fromEntries(Object.keys(of("share")).map((name) => [name, interval("source.share", `.${name}`)])),
    intruders: of("intruder"),
    newWater: "source.intruder_share" in values && interval("source.intruder_share"),
    unknown: values["source.unknown"],
    thin: values["source.thin"],
  };
}

/** The source that clearly leads, or the two that tie. With more, none. */
function leaders(odds) {
  const close = ranked(odds).filter(([, value], _, all) => all[0][1] - value < LEAD);
  return close.length > 2 ? t("cannot tell") : close.map(stated).join(t(" or "));
}

export const naming = (water) =>
  water.unknown ? t("unknown") : water.thin ? t("too few ions") : leaders(water.probabilities);

/** Of the answers with the place and without it, the one that does not lead. */
export const rivalOf = (water) => (water.placed ? ["With its place", water.placed] : ["Chemistry alone", water.chemistry]);

const withInterval = ({ share, low, high }) =>
  [percent(share), " ", high > low && h("small", `(${Math.round(100 * low)}–${Math.round(100 * high)})`)];

/** `age` is given if the answer is older than what is shown beside it. */
export function sourceLines(water, age) {
  const [best] = ranked(water.probabilities);
  if (!best) return [];
  const named = !water.unknown && !water.thin;
  const [group] = ranked(water.groups);
  const [label, other] = rivalOf(water);
  return [
    line("Source", naming(water), age && [" ", h("small", age)]),
    named && group?.[1] > Math.max(0.5, best[1] + LEAD) && line("Group", stated(group)),
    named && other && ranked(other.probabilities)[0][0] !== best[0] && line(label, leaders(other.probabilities)),
    ranked(water.intruders).length > 0 && line("Mixing in", water.thin ? t("cannot tell") : leaders(water.intruders)),
    water.newWater && line("New water", withInterval(water.newWater)),
  ];
}

/** A column is left out if it would be empty. */
export function waterTable(water) {
  const [label, other] = rivalOf(water);
  const columns = [
    ["Probability", water.probabilities, percent, water.groups],
    [label, other?.probabilities, percent, other?.groups],
    ["Share", water.shares, withInterval],
    ["Mixing in", water.intruders, percent],
  ].filter(([, values]) => Object.keys(values ?? {}).length > 0);
  const cell = (value, format) => h("td.figure", value === undefined ? "–" : format(value));
  const sources = ranked(water.probabilities).map(([name]) =>
    h("tr", h("th", name), columns.map(([, values, format]) => cell(entry(values, name), format))));
  const groups = ranked(water.groups).map(([name]) =>
    h("tr.group", h("th", name, " ", h("small", t("group"))), columns.map(([, , format, sums]) => cell(entry(sums, name), format))));
  return sources.length > 0 && table(["Source", ...columns.map(([name]) => name)].map((name) => t(name)), [sources, groups]);
}
