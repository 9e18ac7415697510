// Alarms as rows, each with its action and what an operator can do about it.

import { acknowledge, ask } from "./commands.js";
import { mine, stands, unseen } from "./daemon.js";
import { h, table } from "./dom.js";
import { ago, stamp } from "./format.js";
import { t } from "./words.js";

export const LEVELS = ["critical", "warning", "advisory"];
const SITE = "(site)";
const ROWS = 100;
const ACCEPTABLE = ["intrusion", "surge", "unexplained-flow"];

export const stationName = (name) => (name === SITE ? t("Whole site") : name);
export const stationPath = (name) => `#/station/${encodeURIComponent(name)}`;
export const stationLink = (name) =>
  h("a", { href: name === SITE ? "#/health" : stationPath(name) }, stationName(name));

/** A level is a shape and a word as well as a colour. It is filled until someone has seen it. */
export const badge = (level, calling, count) =>
  h("span.badge", { class: `${level}${calling ? " calling" : ""}` },
    h("i.mark"), count && `${count} `, t(level.toUpperCase()));

export function alarmRow(alarm) {
  const intruder = alarm.intruder && t(", most likely {}", alarm.intruder);
  const facts = [
    h("span", { title: stamp(alarm.time) }, ago(alarm.at)),
    handling(alarm),
    alarm.resettable && alarm.rule !== "observation" && t(alarm.why_resettable),
    alarm.role && `${t("Role")}: ${alarm.role}`,
  ];
  return h("article.alarm", { class: `${alarm.level} ${alarm.status}`, "data-key": alarm.id },
    badge(alarm.level, unseen(alarm)),
    h("div.what",
      h("h3", stationLink(alarm.station), " · ", alarm.title),
      h("p", alarm.why, intruder)),
    h("div.action",
      stands(alarm) && h("p", alarm.action),
      h("small", facts.filter(Boolean).map((fact, place) => [place > 0 && " · ", fact]))),
    h("div.buttons", buttons(alarm)));
}

function handling(alarm) {
  if (alarm.status === "shelved") return t("Shelved until {}", stamp(alarm.shelved_until));
  if (alarm.status === "acknowledged") return t("Acknowledged by {}", alarm.acknowledged_by);
  return t(stands(alarm) ? "Not acknowledged" : "Cleared, and not acknowledged");
}

function buttons(alarm) {
  const button = (verb, label) =>
    h("button", { onclick: () => ask(verb, alarm), "data-key": verb }, t(label));
  if (alarm.rule === "maintenance" && stands(alarm)) return button("end-maintenance", "End maintenance");
  const first = { onclick: () => acknowledge(alarm), "data-key": "acknowledge" };
  return [
    !alarm.acknowledged_by && h("button.primary", first, t("Acknowledge")),
    stands(alarm) && [
      alarm.resettable && button("reset", "Reset"),
      alarm.acknowledged_by && ACCEPTABLE.includes(alarm.rule) && button("accept-normal", "Accept as normal"),
      alarm.own_shelf ? button("unshelve", "Unshelve") : button("shelve", "Shelve"),
    ],
  ];
}

/** A shelf mutes its rule whether or not an alarm stands, so each is listed. */
export function shelfList(shelves) {
  const row = (shelf) => {
    const [verb, label] =
      shelf.rule === "maintenance" ? ["end-maintenance", "End maintenance"] : ["unshelve", "Unshelve"];
    return h("tr", { "data-key": [shelf.station, shelf.rule, shelf.call_id].join() },
      h("td", stationLink(shelf.station)),
      h("td", shelf.rule),
      h("td", stamp(shelf.until)),
      h("td", shelf.by),
      h("td", shelf.note),
      h("td", h("button", { onclick: () => ask(verb, shelf) }, t(label))));
  };
  const headings = ["Station", "Rule", "Until", "By", "Note", ""].map((heading) => t(heading));
  return shelves.length > 0 &&
    h("section.card.shelves", { "data-key": "shelves" },
      h("h3", t("Shelves and maintenance")), table(headings, shelves.map(row)));
}

export const search = (label, oninput) =>
  h("input", { type: "search", "aria-label": label, placeholder: label, oninput });

export function alarmsView(_, refresh) {
  let [match, most] = ["", ROWS];
  function narrow(event) {
    match = event.target.value.toLowerCase();
    refresh();
  }
  function more() {
    most += ROWS;
    refresh();
  }
  return {
    draw() {
      const found = mine.alarms.filter((alarm) =>
        `${alarm.station} ${alarm.title}`.toLowerCase().includes(match));
      return [
        h("div.heading", h("h2", t("Alarms")), search(t("Find a station or rule"), narrow)),
        h("section.alarms", found.slice(0, most).map(alarmRow)),
        found.length > most && h("button.more", { onclick: more }, t("{} more", found.length - most)),
        !found.length && h("p.empty", t(match ? "Nothing matches." : "Nothing to list.")),
        shelfList(mine.shelves.filter((shelf) => `${shelf.station} ${shelf.rule}`.toLowerCase().includes(match))),
      ];
    },
  };
}
