// What one shift tells the next: what stands, is muted or is blind, what happened, and who did what.

import { address, filtersOf } from "./address.js";
import { floodRow, inRows, shelfList } from "./alarms.js";
import { mine } from "./daemon.js";
import { h, table } from "./dom.js";
import { siteTime } from "./format.js";
import { reader, stepTable } from "./journal.js";
import { badge, grouped, stationLink, whole } from "./parts.js";
import { t } from "./words.js";

// While one of these stands, some rule cannot see, or its alarm may reach nobody.
const BLINDING = [
  "silent", "sensor-fault", "no-signal", "weather-gap", "rejected", "feed", "stalled", "lost", "undelivered", "damaged",
];
const SHIFTS_H = [8, 12, 24, 72];

const forInput = (time_s) => siteTime(time_s).slice(0, 16).replace(" ", "T");

export function handoverView(_, refresh) {
  const filters = filtersOf("handover", refresh);
  const handover = reader("handover");
  const part = (title, count, ...content) =>
    h("section.part", { "data-key": title },
      h("h3", t(title), " ", h("small", count)), count === 0 ? h("p.note", t("Nothing.")) : content);
  const rows = (alarms) => h("div.alarms", inRows(alarms).map(floodRow));

  function present(unheard) {
    const isBlind = (alarm) => BLINDING.includes(alarm.rule) && !alarm.gone_at;
    const blind = mine.alarms.filter(isBlind);
    const others = mine.alarms.filter((alarm) => !isBlind(alarm) && alarm.rule !== "maintenance");
    const { faults } = mine.live;
    return [
      part("What stands or waits", others.length, rows(others)),
      part("What is muted", mine.shelves.length, shelfList(mine.shelves)),
      part("What is blind", blind.length + faults.length + unheard.length,
        faults.map((fault) => h("p.card", h("b", t(fault.blinding ? "NOT WATCHING" : "FAULT")), " ", fault.text)),
        rows(blind),
        unheard.length > 0 && h("p.card.members", h("b", t("Never heard from")), unheard.map(stationLink))),
    ];
  }

  function past(answer) {
    const from = filters.read().from ?? forInput(answer.since);
    const journal = (more) => address("journal", { from, ...more });
    const rest = (more) => h("a.more", { href: journal(more) }, t("There is more in the Journal."));
    const row = (alike) => {
      const [{ level, rule, title }] = alike;
      const times = [Math.min(...alike.map((own) => own.first)), Math.max(...alike.map((own) => own.last))];
      return h("tr", { "data-key": [rule, level].join() },
        h("td", badge(level, false)),
        h("td", h("a", { href: journal({ rule }) }, whole(title))),
        h("td.long", h("p.members", alike.map((own) => h("span", stationLink(own.station), own.steps > 1 && ` ×${own.steps}`)))),
        h("td.when", [...new Set(times.map((time_s) => siteTime(time_s).slice(0, 16)))].join(" – ")));
    };
    const kinds = grouped(answer.raised, (own) => [own.rule, own.level].join());
    return [
      part("What was raised", answer.raised.reduce((sum, own) => sum + own.steps, 0),
        h("div.card.list", table(["Alarm level", "Rule", "Stations", "Time"].map((name) => t(name)), kinds.map(row))),
        answer.more_raised && rest({ state: "raised" })),
      part("Who did what", answer.done.length, stepTable(answer.done), answer.more_done && rest({ state: "people" })),
    ];
  }

  return {
    load: () => handover.load(filters.read()),
    draw() {
      const { answer } = handover;
      const back = (hours) =>
        h("a.button", { href: address("handover", { from: forInput(mine.live.now - 3600 * hours) }) }, t("{} h", hours));
      return [
        h("div.heading", { "data-key": "heading" },
          h("h2", t("Handover"), " ", answer && h("small", t("Since {}", siteTime(answer.since).slice(0, 16)))),
          h("div.filters",
            filters.input("Since", "from", "datetime-local"),
            h("div.buttons", SHIFTS_H.map(back), h("button", { onclick: () => print() }, t("Print"))))),
        answer && [present(answer.unheard), past(answer)],
      ];
    },
  };
}
