// The signals that have a chart of their own. The others shade a chart, or share one.

import { entry, quantityName, t } from "./words.js";

const ALWAYS = ["storage.volume_m3", "storage.inflow_m3s", "storage.spill_probability"];

export const hasOwnChart = (name) => /^(storage|limit)\./.test(name);

/** Whether it waits to be asked for. A permit's signal shows once it has something to say. */
export const isMinor = (name, series) =>
  hasOwnChart(name) && !ALWAYS.includes(name) && !(name.startsWith("limit.") && series.values.some(Boolean));

// Each one's title, and its unit if the daemon gives none.
const storage = () => ({
  "storage.volume_m3": [t("Stored volume"), "m³"],
  "storage.inflow_m3s": [t("Inflow to the storage")],
  "storage.pumped_m3s": [t("Inferred pumping")],
  "storage.hours_to_spill": [t("Time to spill"), "h"],
  "storage.hours_to_spill_all_pumps": [t("Time to spill, with all pumps"), "h"],
  "storage.overflow": [t("Going to spill")],
  "storage.spill_probability": [t("Chance of a spill in 7 days")],
  "storage.spill_probability_all_pumps": [t("Chance of a spill, with all pumps")],
  "storage.release_m3": [t("Volume to draw down"), "m³"],
  "storage.release_within_h": [t("Time to draw down in"), "h"],
});

export const seriesTitle = (name) => entry(storage(), name)?.[0] ?? quantityName(name);
export const signalUnit = (name) => entry(storage(), name)?.[1] ?? "";

/** The names that the daemon gives to limits that are no rule's. */
export const limitName = (name) =>
  entry({
    maximum: t("permit's maximum"),
    minimum: t("permit's minimum"),
    monthly_mean: t("permit's monthly mean"),
    spill_level: t("spill level"),
  }, name) ?? name;
