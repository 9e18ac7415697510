// The Alarms view: filters, groups, and acknowledging a selection.

import { filtersOf } from "./address.js";
import { rowWith, shelfList, statusName } from "./alarms.js";
import { acknowledgeAll } from "./commands.js";
import { mine } from "./daemon.js";
import { h } from "./dom.js";
import { grouped, levelChoices, stationName } from "./parts.js";
import { t } from "./words.js";

const ROWS = 100;
const STATUSES = ["unacknowledged", "cleared-unacknowledged", "acknowledged", "shelved"];

export function alarmsView(_, refresh) {
  const filters = filtersOf("alarms", refresh);
  let most = ROWS;
  // By `call_id`, which news changes. An alarm that leaves the screen leaves the selection too.
  let chosen = new Set();

  /** A box for some alarms, which chooses those of them that are drawn now, and never a later one. */
  function tick(alarms, label, withWords) {
    const ids = alarms.filter((alarm) => !alarm.acknowledged_by).map((alarm) => alarm.call_id);
    const count = ids.filter((id) => chosen.has(id)).length;
    const all = count === ids.length;
    const onclick = () => refresh(ids.forEach((id) => (all ? chosen.delete(id) : chosen.add(id))));
    const state = { "aria-checked": all ? "true" : count ? "mixed" : "false", "aria-label": label };
    return ids.length > 0 && h("button.box", { role: "checkbox", onclick, "data-key": "box", ...state }, withWords && label);
  }

  function section(alarms, titleOf) {
    const row = (alarm) => rowWith(alarm, tick([alarm], t("Select {}", `${stationName(alarm.station)} · ${alarm.title}`)));
    const title = titleOf?.(alarms[0]);
    return h("section.alarms", { "data-key": title },
      title && h("div.group", tick(alarms, t("Select {}", title)), h("h3", title, " ", h("small", alarms.length))),
      alarms.map(row));
  }

  return {
    draw() {
      const { text = "", level, status, rule, group } = filters.read();
      const mentions = (...words) => words.join(" ").toLowerCase().includes(text.trim().toLowerCase());
      const found = mine.alarms.filter((alarm) =>
        mentions(stationName(alarm.station), alarm.title, alarm.why) &&
        Object.entries({ level, status, rule }).every(([key, wanted]) => !wanted || alarm[key] === wanted));
      const drawn = found.slice(0, most);
      const selection = drawn.filter((alarm) => !alarm.acknowledged_by && chosen.has(alarm.call_id));
      chosen = new Set(selection.map((alarm) => alarm.call_id));
      const titleOf = group === "station" ? (alarm) => stationName(alarm.station) : group === "rule" ? (alarm) => alarm.title : null;
      const rules = new Map([...(rule ? [[rule, rule]] : []), ...mine.alarms.map((alarm) => [alarm.rule, alarm.title])]);
      const any = ["", t("All")];
      const hidden = mine.alarms.length - found.length;
      return [
        h("div.heading", { "data-key": "heading" },
          h("h2", t("Alarms"), " ", h("small", found.length)),
          h("div.filters",
            filters.input("Find a station or rule", "text", "search"),
            filters.choice("Alarm level", "level", [any, ...levelChoices()]),
            filters.choice("State", "status", [any, ...STATUSES.map((own) => [own, statusName(own)])]),
            filters.choice("Rule", "rule", [any, ...[...rules].sort()]),
            filters.choice("Group by", "group", [["", t("Nothing")], ["rule", t("Rule")], ["station", t("Station")]]))),
        h("div.buttons.choosing", { "data-key": "selection" },
          tick(drawn, t("Select all shown"), true),
          selection.length > 0 && h("button.primary", { onclick: () => acknowledgeAll(selection), "data-key": "go" },
            t("Acknowledge the {} selected", selection.length)),
          hidden > 0 && h("a", { href: "#/alarms" }, t("The filters hide {}. Show all.", hidden))),
        grouped(drawn, (alarm) => titleOf?.(alarm)).map((alarms) => section(alarms, titleOf)),
        found.length > most &&
          h("button.more", { onclick: () => refresh((most += 4 * ROWS)) }, t("{} more", found.length - most)),
        !found.length && h("p.empty", t(hidden ? "Nothing matches." : "Nothing to list.")),
        shelfList(mine.shelves.filter((shelf) => mentions(shelf.station, shelf.title) && (!rule || shelf.rule === rule))),
      ];
    },
  };
}
