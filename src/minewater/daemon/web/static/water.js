// What a source model says of a water, in the fields of `minewater source identify`.

import { h, table } from "./dom.js";
import { ago, percent, seconds } from "./format.js";
import { entry, t } from "./words.js";

const LEAD = 0.1; // by which a source must pass the next to be named alone

const ranked = (odds) => Object.entries(odds ?? {}).sort((one, other) => other[1] - one[1]);
/** A likelihood and a share are both percentages, so neither is ever shown bare. */
export const likely = (probability) => t("{} likely", percent(probability));
const stated = ([name, probability]) => `${name} (${likely(probability)})`;
export const line = (label, ...text) => h("p.verdict", h("span", t(label)), h("b", text));

/** A station's latest signals, in those fields. */
export function waterOf({ values, times }) {
  const of = (kind) => {
    const prefix = `source.${kind}.`;
    const own = Object.entries(values).filter(([name]) => name.startsWith(prefix));
    return Object.fromEntries(own.map(([name, value]) => [name.slice(prefix.length), value]));
  };
  const interval = (name, more = "") => ({ share: values[name + more], low: values[`${name}_low${more}`], high: values[`${name}_high${more}`] });
  const timeOf = (start) => Math.max(...Object.keys(times).filter((name) => name.startsWith(`source.${start}`)).map((name) => seconds(times[name])));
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
    times: { source: timeOf("probability."), share: timeOf("share."), intruder: timeOf("intruder."), newWater: timeOf("intruder_share") },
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

/** Rounded outward. */
const interval = ({ low, high }) => high > low && `${Math.floor(100 * low + 1e-9)}–${Math.ceil(100 * high - 1e-9)}%`;
const portion = (share) => `${Math.round(100 * share)}%`;

/** The share in words, and then its interval if it has one. */
export const ofTheWater = (own) =>
  [t("{} of the water", portion(own.share)), interval(own) && `(${interval(own)})`].filter(Boolean);

const aside = (...notes) => notes.filter(Boolean).map((note) => [" ", h("small", note)]);

/** `ageOf` words the time of an answer, if its age is to be shown. */
export function sourceLines(water, ageOf) {
  const age = (answer) => ageOf?.(water.times[answer]);
  const [best] = ranked(water.probabilities);
  const named = best && !water.unknown && !water.thin;
  const [group] = ranked(water.groups);
  const [label, other] = rivalOf(water);
  const intruder = water.unknown ? t("unknown") : water.thin ? t("cannot tell") : leaders(water.intruders);
  const [share, spread] = water.newWater ? ofTheWater(water.newWater) : [];
  return [
    best && line("Source", naming(water), aside(age("source"))),
    named && group?.[1] > Math.max(0.5, best[1] + LEAD) && line("Group", stated(group)),
    named && other && ranked(other.probabilities)[0][0] !== best[0] && line(label, leaders(other.probabilities)),
    ranked(water.intruders).length > 0 && line("Mixing in", intruder, aside(age("intruder"))),
    share && line("New water", share, aside(spread, age("newWater"))),
  ];
}

/** A column is left out if it would be empty. Of unknown water, the figures would all mislead. */
export function waterTable(water) {
  if (water.unknown) return h("p.note", t("This water is like no known source, so none is named."));
  const [label, other] = rivalOf(water);
  const withInterval = (own) => [portion(own.share), aside(interval(own))];
  const columns = [
    [t("Likelihood as the source"), "source", water.probabilities, percent, water.groups],
    [t(label), "source", other?.probabilities, percent, other?.groups],
    [t("Likelihood as the new water"), "intruder", water.intruders, percent],
    [t("Share of the water"), "share", water.shares, withInterval],
  ].filter(([, , values]) => Object.keys(values ?? {}).length > 0);
  const cell = (value, format) => h("td.figure", value === undefined ? "–" : format(value));
  const names = new Set([water.probabilities, water.intruders].flatMap(ranked).map(([name]) => name));
  const sources = [...names].map((name) =>
    h("tr", h("th", name), columns.map(([, , values, format]) => cell(entry(values, name), format))));
  const groups = ranked(water.groups).map(([name]) =>
    h("tr.group", h("th", name, " ", h("small", t("group"))), columns.map(([, , , format, sums]) => cell(entry(sums, name), format))));
  const headings = columns.map(([heading, answer]) => [heading, aside(water.times && ago(water.times[answer]))]);
  return sources.length > 0 && [
    table([t("Source"), ...headings], [sources, groups]),
    columns.at(-1)[1] === "share" && h("p.note", t("Under each share is its 90% interval.")),
  ];
}

export function waterCard(station) {
  const rows = waterTable(waterOf(station));
  return rows && h("section.card.water", { "data-key": "water" }, rows);
}
