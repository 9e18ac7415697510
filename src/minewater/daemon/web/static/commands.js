// The dialogs through which an operator gives commands.

import { mine, stands, unseen } from "./daemon.js";
import { field, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { duration } from "./format.js";
import { account, badge, grouped, levelChoices, minute, stationName, whole, withNote } from "./parts.js";
import { noCommands, sendAs, whoFields } from "./who.js";
import { t } from "./words.js";

const SHELF_S = [1800, 7200, 8 * 3600, 86400, 3 * 86400, 7 * 86400];
const MOST_IDS = 1000; // in one request
const TITLES = {
  acknowledge: "Acknowledge",
  reset: "Reset",
  shelve: "Shelve",
  unshelve: "Unshelve",
  "accept-normal": "Accept as normal",
  maintenance: "Start maintenance",
  "end-maintenance": "End maintenance",
};
const CAUTIONS = {
  shelve: "While it is shelved, nobody is told of it.",
  maintenance: "Alarms up to warning are then recorded, but nobody is told of them.",
  "accept-normal": "What is measured now becomes the usual, and raises no further alarm.",
};

const option = (value, label, selected) => h("option", { value, selected }, label);
const noteField = () => field("Note", h("input", { name: "note", maxlength: 1000 }));
const open = (title, fields, send) => openDialog(title, [fields, whoFields()], send, noCommands());
const newId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

// It changes only once an observation has got through, so one that is sent again counts once.
let observationId = newId();

export const acknowledge = (alarm) => ask("acknowledge", alarm);

/** `about` is an alarm or a shelf, or has just its `station`. */
export function ask(verb, about) {
  const mutes = ["shelve", "maintenance"].includes(verb);
  const shelf = /shelve|maintenance/.test(verb) && inForce(verb.endsWith("maintenance") ? "maintenance" : about.rule, about);
  const body = { station: about.station, rule: about.rule, id: about.call_id };
  if (mutes) body.replaces = shelf?.until ?? "";
  const spans = SHELF_S.map((span_s) => option(`${span_s}s`, duration(span_s), span_s === 7200));
  const name = [stationName(about.station), about.title ?? about.rule].filter(Boolean).join(" · ");
  const fields = [
    h("p", about.status && [badge(about.level, unseen(about)), " "], h("b", name)),
    about.status && h("div", { inert: true }, account(about)),
    about.status && (stands(about) || unseen(about)) && about.action && h("p.action", h("b", about.action)),
    CAUTIONS[verb] && h("p", t(CAUTIONS[verb])),
    shelf && h("p.in-force", withNote(t("{} has muted it until {}", shelf.by, minute(shelf.until)), shelf.note)),
    shelf && mutes && h("label.tick", h("input", { type: "checkbox", required: true }), t("Replace that, even if mine ends sooner")),
    mutes && field("For", h("select", { name: "for" }, spans)),
    verb !== "accept-normal" && noteField(),
  ];
  open(t(TITLES[verb]), fields, async (given) => void (await sendAs(verb, { ...body, ...given })));
}

/** Several alarms may stand under one rule, each with a shelf of its own. */
const inForce = (rule, about) =>
  mine.shelves.find((shelf) => shelf.station === about.station && shelf.rule === rule &&
    (rule === "maintenance" || shelf.call_id === about.call_id));

/** Exactly these, which the dialog lists. One that arrives or changes meanwhile goes on calling. */
export function acknowledgeAll(chosen) {
  const alarms = chosen.slice(0, MOST_IDS);
  if (alarms.length === 1) return acknowledge(alarms[0]);
  const name = (alarm) => (alarm.note ? withNote(stationName(alarm.station), alarm.note) : whole(stationName(alarm.station)));
  const kinds = grouped(alarms, (alarm) => [alarm.rule, alarm.level, alarm.action, stands(alarm)].join()).map((kind) =>
    h("div",
      h("p", badge(kind[0].level, kind.some(unseen), kind.length), " ", h("b", kind[0].title),
        !stands(kind[0]) && [" ", h("small", t("cleared"))]),
      (stands(kind[0]) || unseen(kind[0])) && h("p.action", h("b", kind[0].action)),
      h("p.note", kind.map((alarm, place) => [place > 0 && " · ", name(alarm)]))));
  const list = h("div.chosen", { role: "group", "aria-label": t("Alarms") }, kinds);
  open(t("Acknowledge {} alarms", alarms.length), [list, noteField()], async (given) => {
    const ids = alarms.map((alarm) => alarm.call_id);
    const done = (await sendAs("acknowledge-selection", { ids, ...given })).acknowledged.length;
    return done < ids.length &&
      t("Acknowledged: {}. Left alone, since they have changed or someone else was first: {}.", done, ids.length - done);
  });
}

export function observe(station = "") {
  const names = mine.site.stations.map((name) => h("option", { value: name }));
  const kinds = mine.site.observations.map(({ rule }) => option(rule, rule));
  const levels = levelChoices().reverse().map(([level, name]) => option(level, name));
  const fields = [
    field("Station", h("input", { name: "station", list: "names", value: station, required: true })),
    h("datalist", { id: "names" }, names),
    field("What was seen", h("input", { name: "note", maxlength: 1000, required: true })),
    kinds.length > 0 && field("Kind", h("select", { name: "rule" }, option("", t("Other")), kinds)),
    field("Alarm level", h("select", { name: "level" }, option("", t("As its rule says")), levels)),
  ];
  open(t("Report an observation"), fields, async (given) => {
    await sendAs("observe", { id: observationId, ...given });
    observationId = newId();
  });
}
