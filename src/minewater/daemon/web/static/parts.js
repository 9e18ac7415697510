// The small parts that show an alarm wherever it appears: its level, its station and its values.

import { mine, stands, unseen } from "./daemon.js";
import { h, kept } from "./dom.js";
import { ago, siteTime, stamp } from "./format.js";
import { entry, t } from "./words.js";

export const LEVELS = ["critical", "warning", "advisory"];
const SITE = "(site)";
const SHORT_NAME = 16;

export const stationName = (name) => (name === SITE ? t("Whole site") : name);
export const stationPath = (name) => `#/station/${encodeURIComponent(name)}`;
export const stationLink = (name) =>
  h("a", { href: name === SITE ? "#/health" : stationPath(name) }, whole(stationName(name)));

/** How many Latin letters a name is as wide as. */
export const widthOf = (name) => name.length + (name.match(/[\u2e80-\uffef]/g)?.length ?? 0);
/** A browser would break "sump-12" at its hyphen. A long name may break, but not beside its number. */
export const whole = (name) => (widthOf(name) > SHORT_NAME ? h("span.breakable", kept(name)) : h("span.unbroken", name));

export const urgency = (alarm) => (alarm ? 2 * (LEVELS.length - LEVELS.indexOf(alarm.level)) + unseen(alarm) : 0);

/** By station, of those that stand or still call. */
export function worstAlarms() {
  const worst = new Map();
  for (const alarm of mine.alarms.filter((own) => stands(own) || unseen(own))) {
    if (urgency(alarm) > urgency(worst.get(alarm.station))) worst.set(alarm.station, alarm);
  }
  return worst;
}

/** A level is a shape and a word as well as a colour. It is filled until someone has seen it. */
export const badge = (level, calling, count) =>
  h("span.badge", { class: `${level}${calling ? " calling" : ""}` },
    h("i.mark"), count && `${count} `, h("span", t(level.toUpperCase())));

export const levelChoices = () => LEVELS.map((level) => [level, t(level.toUpperCase())]);
export const minute = (iso) => stamp(iso).slice(0, 16);
export const withNote = (text, note) => (note ? t("{}: {}", text, note) : text);
export const valuesNow = (alarm) => entry(mine.latest, alarm.id) ?? [];

/** Words that were true at the raise must not pass for the present. */
export const why = (alarm) => (alarm.dated && alarm.why ? t("When raised: {}", alarm.why) : alarm.why);

/** Why it stands, and for each of its series the value now, the worst, and the one that raised it. */
export function account(alarm) {
  const words = !alarm.figures_suffice && [why(alarm), alarm.intruder && t(", most likely {}", alarm.intruder)];
  return [words && h("p", words), alarm.figures.map((figure, place) => figureLine(figure, valuesNow(alarm)[place]))];
}

export function figureLine(figure, now) {
  const value = (label, own, ...more) =>
    own && h("span", { title: siteTime(own.at) }, h("small", label), " ", h("b", own.text), more);
  const limit = figure.limit && t(figure.side === "above" ? "limit: above {}" : "limit: below {}", figure.limit);
  return (now || figure.worst) && h("p.figures",
    h("span.series", figure.station && [stationLink(figure.station), " "], figure.label, " ",
      h("small", [figure.unit, limit].filter(Boolean).join(", "))),
    value(t("Now"), now, " ", now && h("small", `(${ago(now.at)})`)),
    value(t("Worst"), figure.worst),
    value(t("Raised at"), figure.raised));
}

/** Lists of the items that share a key, in the order of their first. */
export function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}
