// The alarms and observations of a period: their marks on the charts, and their list.

import { LEVELS, badge } from "./alarms.js";
import { h, table } from "./dom.js";
import { moment } from "./readout.js";
import { t } from "./words.js";

// As SVG paths about a point. The levels' are those of frame.css.
export const LEVEL_SHAPES = {
  critical: "m0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
  warning: "m0-5l5.5 10h-11z",
  advisory: "m-4.4 0a4.4 4.4 0 1 0 8.8 0a4.4 4.4 0 1 0-8.8 0",
};
const FLAG = "m-0.8-5h9v6h-7.4v5h-1.6z";
const colours = {};

export const markShape = (mark) => (mark.observation ? FLAG : LEVEL_SHAPES[mark.level]);

export function markColour(level) {
  if (!colours[level]) {
    const probe = document.body.appendChild(h("i", { class: level }));
    colours[level] = getComputedStyle(probe).getPropertyValue("--level");
    probe.remove();
  }
  return colours[level];
}

/** The worst is drawn last, and so on top. */
export const byLevel = (marks) => [...marks].sort((one, other) => LEVELS.indexOf(other.level) - LEVELS.indexOf(one.level));

const titleOf = (mark) => (mark.observation ? "⚑ " : "") + mark.title + (mark.count > 1 ? ` ×${mark.count}` : "");

/** For the read-out, which gives the nearest of each rule. */
export const markReads = (marks) =>
  [...new Set(marks.map(({ title }) => title))].map((title) => {
    const own = marks.filter((mark) => mark.title === title);
    const text = (mark) => `${t(mark.level.toUpperCase())} ${titleOf(mark)}${mark.observation ? `: ${mark.why}` : ""}`;
    return { times: own.map(({ at }) => at), text: (place) => text(own[place]) };
  });

export function markList(marks, period) {
  const row = (mark) =>
    h("tr", { "data-key": mark.id },
      h("td.when", h("button", { title: t("Zoom in"), onclick: () => period.centre(mark.at, 0.1) }, moment(mark.at))),
      h("td", badge(mark.level, false)),
      h("td", titleOf(mark)),
      h("td.long", mark.why));
  const count = marks.reduce((sum, mark) => sum + mark.count, 0);
  return count > 0 && h("details.card.list.marks", { "data-key": "marks" },
    h("summary", t("Alarms and observations in this period: {}", count)),
    table([t("Time"), t("Alarm level"), t("Rule"), t("Why")], [...marks].reverse().map(row)));
}
