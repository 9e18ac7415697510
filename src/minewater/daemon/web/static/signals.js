// The signals that have a chart of their own. The others shade a chart, or share one.

import { entry, language, t } from "./words.js";

const ALWAYS = ["storage.volume_m3", "storage.inflow_m3s", "storage.spill_probability"];

export const hasOwnChart = (name) => name.startsWith("storage.");

/** Whether it waits to be asked for. */
export const isMinor = (name) => hasOwnChart(name) && !ALWAYS.includes(name);

/** Whether it lies from 0 to 1, and is shown in percent. */
export const isPercent = (name) =>
  /^source\.(probability|group|chemistry|placed|intruder|share)[._]|^storage\.spill_probability/.test(name);

/** The daemon's label is made for the middle of a sentence. */
export const asTitle = (label) =>
  language === "en" ? label.replace(/^(?:the |a )?(.)/, (_, first) => first.toUpperCase()) : label;

/** The names that the daemon gives to limits that are no rule's. */
export const limitName = (name) =>
  entry({
    maximum: t("permit's maximum"),
    minimum: t("permit's minimum"),
    monthly_mean: t("permit's monthly mean"),
    spill_level: t("spill level"),
  }, name) ?? name;
