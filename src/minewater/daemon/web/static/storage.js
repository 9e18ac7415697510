// A sump or pond as a tank, with its pumps and the time that is left, and a pond's week ahead.

import { mine, stands } from "./daemon.js";
import { h, svg } from "./dom.js";
import { atMost, daysAfter, percent, seconds, siteDate, siteTime } from "./format.js";
import { line } from "./water.js";
import { t } from "./words.js";

const BLINDING = ["silent", "sensor-fault"];
const FAIL = 4;

const figure = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3 });
const alarmOf = (station, rules) =>
  mine.alarms.find((alarm) => alarm.station === station.station && rules.includes(alarm.rule) && stands(alarm));

function hoursText(hours) {
  const minutes = Math.floor(hours * 60);
  if (hours >= 72) return t("{} d", Math.floor(hours / 24));
  if (hours >= 10) return t("{} h", Math.floor(hours));
  return minutes < 60 ? t("{} min", minutes) : t("{} h {} min", Math.floor(minutes / 60), minutes % 60);
}

/** A level that has failed or stopped must not pass for a sump that is at rest. */
function isBlind(station) {
  const failed = Object.values(station.flags.level_m ?? {}).includes(FAIL);
  const said = alarmOf(station, BLINDING)?.message ?? "";
  return !("storage.volume_m3" in station.values) || failed || /level|no new reading/i.test(said);
}

/** A sump that cycles is always some hours from full, so only an alarm makes that news. */
function timeLeft(station) {
  const [now, allPumps] = ["", "_all_pumps"].map((end) => station.values[`storage.hours_to_spill${end}`]);
  const alarm = alarmOf(station, ["overflow"]);
  if (isBlind(station) && !(alarm && allPumps !== undefined)) return line("Full in", t("not known"));
  const hours = alarm?.level === "critical" ? (allPumps ?? now) : now;
  if (hours === undefined) return line("Full in", t("not filling"));
  const left = hours - (mine.live.now - seconds(station.times["storage.overflow"])) / 3600;
  const text = hours === 0 ? t("full now") : hoursText(Math.max(left, 0));
  return alarm
    ? line("Full in", h("b.left", { class: alarm.level }, h("i.mark"), " ", text))
    : line("Full in", t("{}, if nothing changes", text));
}

function weekLines(station) {
  const [chance, release] = ["spill_probability", "release_m3"].map((name) => station.values[`storage.${name}`]);
  return chance !== undefined && [
    line("Spill in 7 days", percent(chance)),
    release > 0 && line("Draw down", `${figure(atMost(release))} m³`),
  ];
}

/** For the overview's card. */
export function storageLines(station) {
  if (!station.storage) return false;
  const share = (station.values["storage.volume_m3"] ?? 0) / station.storage.capacity_m3;
  return h("div.storage-lines", { "data-key": "storage" },
    !isBlind(station) && h("meter", { value: share, "aria-label": t("{} full", `${Math.round(100 * share)}%`) }),
    (!station.storage.fan.length || alarmOf(station, ["overflow"])) && timeLeft(station),
    weekLines(station));
}

export function storageCard(station) {
  const { storage, values } = station;
  if (!storage) return false;
  const flow = (value) => (value === null ? t("not known") : `${figure(value)} ${storage.flow_unit}`);
  const [volume, allPumps] = [values["storage.volume_m3"], values["storage.hours_to_spill_all_pumps"]];
  return h("section.card.storage", { "data-key": "storage" },
    h("div.tank", tank(station), h("div",
      h("h3", t("Storage")),
      timeLeft(station),
      allPumps > 0 && alarmOf(station, ["overflow"])?.level !== "critical" && line("With all pumps", hoursText(allPumps)),
      volume !== undefined && line("Holds", t("{} of {} m³", figure(volume), figure(storage.capacity_m3))),
      line("Inflow", flow(storage.inflow)),
      line("Pumping", flow(storage.pumped) + (storage.is_inferred ? ` (${t("inferred")})` : "")),
      pumps(storage),
      weekLines(station))),
    storage.fan.length > 0 && fan(storage));
}

function tank(station) {
  const { bottom, spill, level_unit } = station.storage;
  const level = parseFloat(String(station.values.level_m).replace(/[<>]/, ""));
  const y = 150 - 120 * Math.min(Math.max((level - bottom) / (spill - bottom), 0), 1.1);
  const said = Number.isNaN(level) ? t("not known") : `${level.toFixed(2)} ${level_unit}`;
  return svg("svg", { viewBox: "0 0 130 156", role: "img", "aria-label": `${t("Level")} ${said}` },
    !Number.isNaN(level) &&
      svg("rect", { class: isBlind(station) ? "unsure" : "held", x: 5, y, width: 120, height: 150 - y }),
    svg("path", { class: "walls", d: "M5 14V150H125V14" }),
    svg("path", { class: "spill", d: "M5 30H125" }),
    svg("text", { x: 65, y: 11 }, t("Spills at {} {}", +spill.toFixed(2), level_unit)),
    svg("text", { class: "level", x: 65, y: Number.isNaN(level) ? 95 : y > 120 ? y - 6 : Math.max(y, 30) + 19 }, said));
}

/** One bar of all the capacity. Which pump it is that runs is not known. */
function pumps({ pumps: all, pumped, flow_unit }) {
  const capacity = all.reduce((sum, [, rate]) => sum + rate, 0);
  return all.length > 0 && h("div.pumps",
    h("meter", { value: (pumped ?? 0) / capacity, "aria-label": t("Pumping") }),
    h("small", all.map(([name, rate]) => `${name} ${figure(rate)}`).join(" + "), ` ${flow_unit}`));
}

function fan({ fan: rows, spill, level_unit }) {
  const [first, last] = [rows[0][0], rows.at(-1)[0]];
  const lowest = Math.min(...rows.map((row) => row[1]));
  const depth = Math.max(spill - lowest, 0.01) * 1.1;
  const x = (time) => (50 + (500 * (time - first)) / (last - first)).toFixed(1);
  const y = (level) => (24 + (140 * (spill - level)) / depth).toFixed(1);
  const edge = (some, column) => some.map((row) => `${x(row[0])},${y(row[column])}`).join(" ");
  const band = (name, low, high) =>
    svg("polygon", { class: name, points: `${edge(rows, low)} ${edge([...rows].reverse(), high)}` });
  const days = [1, 2, 3, 4, 5, 6, 7].map((count) => daysAfter(first, count)).filter((day) => day <= last);
  const title = t("Level over the 7 days from {}", siteTime(first).slice(0, 16));
  return h("figure.fan",
    h("figcaption", title, " ", h("small", t("median, with 50% and 90% of the forecasts"))),
    svg("svg", { viewBox: "0 0 575 186", role: "img", "aria-label": title },
      days.map((day) => [
        svg("path", { class: "grid", d: `M${x(day)} 24V166` }),
        svg("text", { x: x(day), y: 181 }, siteDate(day).slice(5)),
      ]),
      [spill, (spill + lowest) / 2, lowest].map((level) =>
        svg("text", { class: "side", x: 45, y: y(level), dy: 4 }, level.toFixed(2))),
      band("wide", 1, 5),
      band("narrow", 2, 4),
      svg("polyline", { class: "median", points: edge(rows, 3) }),
      svg("path", { class: "spill", d: `M50 ${y(spill)}H550` }),
      svg("text", { x: 300, y: 17 }, t("Spills at {} {}", +spill.toFixed(2), level_unit))));
}
