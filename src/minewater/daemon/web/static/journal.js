// Every step of every alarm, by its own time, newest first.

import { address, filtersOf } from "./address.js";
import { get, mine } from "./daemon.js";
import { h, table } from "./dom.js";
import { stamp } from "./format.js";
import { badge, figureLine, levelChoices, minute, stationLink, whole, why, withNote } from "./parts.js";
import { language, t } from "./words.js";

const STEPS = ["raised", "cleared", "returned", "recurred", "worsened", "escalated", "acknowledged", "shelved", "unshelved"];
const FRESH_MS = 10_000;

/** Searching the record is work, so it is done again only when something may have changed. */
export function reader(view) {
  let [asked, askedAt] = ["", 0];
  const own = {
    answer: null,
    async load(filters) {
      const question = { ...filters, lang: language };
      const key = JSON.stringify([question, mine.live.version]);
      if (key === asked && performance.now() - askedAt < FRESH_MS) return;
      try {
        own.answer = await get(view, question);
      } catch (error) {
        if (error.status === 400) [own.answer, asked] = [null, ""]; // the last answer was to another question
        throw error;
      }
      [asked, askedAt] = [key, performance.now()];
    },
  };
  return own;
}

export function journalView(station, refresh) {
  const filters = filtersOf("journal", refresh, station ? { station } : {});
  const journal = reader("journal");
  return {
    load: () => journal.load(filters.read()),
    draw() {
      const [page, { before, ...asked }, any] = [journal.answer, filters.read(), ["", t("All")]];
      const rules = { ...(asked.rule && { [asked.rule]: asked.rule }), ...page?.rules };
      const turn = (label, more) => h("a.button", { href: address("journal", { ...asked, ...more }), "data-key": label }, t(label));
      const pages = () => [before && turn("Newest"), page?.more && turn("Older", { before: page.steps.at(-1).seq })];
      const download = `api/page/journal.csv?${new URLSearchParams({ ...asked, lang: language })}`;
      const filtered = Object.values(asked).some(Boolean);
      return [
        h("div.heading", { "data-key": "heading" },
          h("h2", t("Journal")),
          h("div.buttons", pages(),
            filtered && h("a.button", { href: "#/journal", "data-key": "all" }, t("Clear the filters")),
            h("a.button", { href: download, download: "journal.csv", "data-key": "csv" }, t("Download CSV")))),
        h("div.filters", { "data-key": "filters" },
          filters.input("Search", "text", "search"),
          filters.input("From", "from", "date"),
          filters.input("To", "to", "date"),
          filters.input("Station", "station", "text", { list: "stations" }),
          filters.choice("Rule", "rule", [any, ...Object.entries(rules).sort()]),
          filters.choice("Alarm level", "level", [any, ...levelChoices()]),
          filters.choice("Step", "state", [any, ["people", t("All that people did")], ...STEPS.map((step) => [step, t(step)])]),
          filters.input("By", "by", "text"),
          h("datalist", { id: "stations" }, mine.site.stations.map((value) => h("option", { value })))),
        asked.from?.length > 10 && h("p.note", t("Since {}", minute(asked.from))),
        page?.steps.length > 0 && stepTable(page.steps),
        page?.steps.length === 0 && h("p.empty", t(filtered ? "Nothing matches." : "Nothing to list.")),
        h("div.buttons.pages", { "data-key": "pages" }, pages()),
      ];
    },
  };
}

export function stepTable(steps) {
  const headings = ["Time", "Alarm level", "Station", "Rule", "Step", "Why", "By"].map((name) => t(name));
  return h("section.card.list", { "data-key": "steps" }, table(headings, steps.map(row)));
}

function row(step) {
  const person = withNote(step.by, !step.why.includes(step.note) && step.note);
  return h("tr", { "data-key": step.seq },
    h("td.when", stamp(step.time)),
    h("td", badge(step.level, false)),
    h("td", stationLink(step.station)),
    h("td", whole(step.title)),
    h("td", h("b.unbroken", t(step.state)), step.state === "escalated" && ` → ${step.role}`),
    h("td.long", step.state === "raised" ? step.why : why(step), step.onset && step.figures.map((figure) => figureLine(figure))),
    h("td.long", person, step.until && [" ", h("span.unbroken", `(${t("until {}", minute(step.until))})`)]));
}
