// Alarms as rows, each with its action and what an operator can do about it.

import { address } from "./address.js";
import { acknowledge, acknowledgeAll, ask } from "./commands.js";
import { stands, unseen } from "./daemon.js";
import { h, table } from "./dom.js";
import { ago, siteTime } from "./format.js";
import { account, badge, grouped, minute, stationLink, valuesNow, whole, withNote } from "./parts.js";
import { t } from "./words.js";

export { LEVELS, badge, stationLink, stationName, stationPath } from "./parts.js";

const ACCEPTABLE = ["intrusion", "surge", "unexplained-flow"];
const FLOOD = 4; // alike, to share a row
const DEEDS = 3; // of who did what, in such a row

export const alarmRow = (alarm) => rowWith(alarm, null);

/** `tick` is its box for choosing it. */
export function rowWith(alarm, tick) {
  const facts = [
    h("span", { title: siteTime(alarm.at) }, t("Raised {}", ago(alarm.at))),
    alarm.resettable && !alarm.gone_at && alarm.rule !== "observation" && t(alarm.why_resettable),
    alarm.role && withNote(t("Role"), alarm.role),
  ];
  return h("article.alarm", { class: looks(alarm), "data-key": alarm.id },
    h("div.level", tick, badge(alarm.level, unseen(alarm))),
    h("div.what",
      h("h3", stationLink(alarm.station), " · ", whole(alarm.title)),
      account(alarm),
      alarm.gone_at && h("p.gone", t("The condition went at {}.", siteTime(alarm.gone_at)), stands(alarm) && [" ", t("It stands until it is reset.")])),
    h("div.action",
      (stands(alarm) || unseen(alarm)) && h("p", alarm.action),
      handling(alarm).map((text) => text && h("small.handling", text)),
      h("small", facts.filter(Boolean).map((fact, place) => [place > 0 && " · ", fact]))),
    h("div.buttons", buttons(alarm)));
}

const looks = (alarm) => `${alarm.level} ${unseen(alarm) ? "unacknowledged" : alarm.status}`;

/** Who did what, why, and until when. */
function handling(alarm) {
  if (alarm.rule === "maintenance" && stands(alarm)) {
    return [withNote(t("Begun by {}, until {}", alarm.by, minute(alarm.until)), alarm.note)];
  }
  const { shelf, acknowledged_by: by } = alarm;
  const muted = shelf && t(alarm.own_shelf ? "Shelved until {} by {}" : "In maintenance until {}, by {}", minute(alarm.shelved_until), shelf.by);
  return [
    shelf && withNote(muted, shelf.note),
    by && withNote(t("Acknowledged by {} at {}", by, minute(alarm.acknowledged_at)), alarm.acknowledged_note),
    !by && !shelf && t(stands(alarm) ? "Not acknowledged" : "Cleared, and not acknowledged"),
  ];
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

const kindOf = (alarm) => [alarm.rule, alarm.level, alarm.status, alarm.action, Boolean(alarm.gone_at)].join();

/** What each row will hold: one alarm, or a flood of one rule. What a person wrote keeps its row. */
export const inRows = (alarms) =>
  grouped(alarms, (alarm) => (alarm.by ? alarm.id : kindOf(alarm)))
    .flatMap((alike) => (alike.length >= FLOOD ? [alike] : alike.map((alarm) => [alarm])));

/** It names every station, so that nothing is acknowledged unseen. */
export function floodRow(alarms) {
  const [first] = alarms;
  if (alarms.length === 1) return alarmRow(first);
  const member = (alarm) => {
    const value = stands(alarm) ? valuesNow(alarm)[0] : alarm.figures[0]?.worst;
    const link = Object.assign(stationLink(alarm.station), { tabIndex: -1 }); // the keyboard goes by Details
    return h("span", { "data-key": alarm.id }, link, value && [" ", h("b", value.text)]);
  };
  const [figure] = first.figures;
  const deeds = [...new Set(alarms.flatMap(handling).filter(Boolean))];
  const byName = [...alarms].sort((one, other) => one.station.localeCompare(other.station, "en", { numeric: true }));
  return h("article.alarm.flood", { class: looks(first), "data-key": kindOf(first) },
    h("div.level", badge(first.level, unseen(first), alarms.length)),
    h("div.what",
      h("h3", whole(first.title)),
      figure && h("p", withNote(t(stands(first) ? "Now" : "Worst"), figure.label), " ", h("small", figure.unit)),
      first.gone_at && h("p.gone", t("The condition has gone."), stands(first) && [" ", t("It stands until it is reset.")])),
    h("div.action",
      (stands(first) || unseen(first)) && h("p", first.action),
      deeds.slice(0, DEEDS).map((text) => h("small.handling", text)),
      deeds.length > DEEDS && h("small", t("{} more", deeds.length - DEEDS))),
    h("div.buttons",
      alarms.every((alarm) => !alarm.acknowledged_by) &&
        h("button.primary", { onclick: () => acknowledgeAll(byName) }, t("Acknowledge these {}", alarms.length)),
      h("a.button", { href: address("alarms", { rule: first.rule }) }, t("Details"))),
    h("p.members", byName.map(member)));
}

export const statusName = (status) => ({
  unacknowledged: t("Not acknowledged"),
  acknowledged: t("Acknowledged"),
  shelved: t("Muted"),
  "cleared-unacknowledged": t("Cleared, and not acknowledged"),
})[status];

/** A shelf mutes its rule whether or not an alarm stands, so each is listed. */
export function shelfList(shelves) {
  const row = (shelf) => {
    const [verb, label] =
      shelf.rule === "maintenance" ? ["end-maintenance", "End maintenance"] : ["unshelve", "Unshelve"];
    return h("tr", { "data-key": [shelf.station, shelf.rule, shelf.call_id].join() },
      h("td", stationLink(shelf.station)),
      h("td", shelf.rule === "maintenance" ? t("Maintenance, up to {}", t(shelf.level.toUpperCase())) : whole(shelf.title)),
      h("td.when", t("until {}", minute(shelf.until))),
      h("td", whole(shelf.by)),
      h("td.long", shelf.note),
      h("td", h("button", { onclick: () => ask(verb, shelf) }, t(label))));
  };
  const headings = ["Station", "Rule", "Until", "By", "Note", ""].map((heading) => t(heading));
  return shelves.length > 0 &&
    h("section.card.list.shelves", { "data-key": "shelves" },
      h("h3", t("Shelves and maintenance")), table(headings, shelves.map(row)));
}

export const search = (label, oninput) =>
  h("input", { type: "search", "aria-label": label, placeholder: label, oninput });
