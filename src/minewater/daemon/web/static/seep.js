// A lab sheet from a place that is no station: the form, its answer, and those on record.

import { observe } from "./commands.js";
import { get, mine, seeps } from "./daemon.js";
import { h, table } from "./dom.js";
import { whyNotDone } from "./errors.js";
import { number, stamp, unitOf } from "./format.js";
import { badge, withNote } from "./parts.js";
import { piperFigure } from "./piper.js";
import { naming, rivalOf, sourceLines, waterTable } from "./water.js";
import { noCommands, sendAs, whoFields } from "./who.js";
import { entry, language, quantityName, t } from "./words.js";

const IONS = ["Na+K", "Na", "K", "Ca", "Mg", "Cl", "SO4", "HCO3", "CO3", "pH", "TDS", "EC"];
const PLACE = {
  depth_m: "Depth, m", elevation_m: "Elevation, m", latitude: "Latitude", longitude: "Longitude", x_m: "x, m", y_m: "y, m",
};
const labelOf = (name) => (entry(PLACE, name) ? t(PLACE[name]) : quantityName(name));

export function seepView(_, refresh) {
  const starts = [""]; // of the pages that lead to this one
  let page, shown, piper, chosen, fault, busy;

  async function open(seep) {
    piper = await get("piper", { station: seep.station }).catch(() => null);
    shown = seep;
    refresh();
    document.querySelector(".answer")?.scrollIntoView({ block: "nearest" });
  }

  async function onsubmit(event) {
    event.preventDefault();
    const filled = [...new FormData(event.target)].filter(([, text]) => text.trim());
    const { secret, name, by, note, station, mine: pit, ...values } = Object.fromEntries(filled);
    const units = Object.fromEntries(Object.keys(values).map((key) => [key, unitOf(key)]).filter(([, unit]) => unit));
    [shown, fault, busy] = [null, "", true]; // the last answer must not pass for this sample's
    refresh();
    try {
      const seep = await sendAs("identify", { name, by, secret, note, station, mine: pit, values, units });
      for (const own of event.target.querySelectorAll(".signature input")) own.value = "";
      await open(seep);
    } catch (failure) {
      // Only the daemon's own words say which value is wrong.
      const ofValues = failure.status === 400 && !failure.code;
      fault = ofValues ? withNote(t("Check the results"), failure.message) : whyNotDone(failure);
    }
    busy = false;
    refresh();
  }

  function form(models) {
    const model = models.find((own) => own.station === chosen) ?? models[0];
    const field = (label, name, more) => h("label", { "data-key": name }, label, h("input", { name, ...more }));
    const value = (name) => field(h("span", labelOf(name), " ", h("small", unitOf(name))), name, { maxlength: 20 });
    const select = (label, name, choices, onchange) =>
      h("label", { "data-key": name }, t(label), h("select", { name, onchange }, choices.map(([value, text]) => h("option", { value }, text))));
    const place = model.extras.filter((name) => entry(PLACE, name));
    return h("form.card", { onsubmit, autocomplete: "off", "data-key": "form" },
      field(t("Where it was taken"), "name", { required: true, maxlength: 100 }),
      models.length > 1 && select("Use the model of", "station", models.map((own) => [own.station, own.station]),
        (event) => refresh((chosen = event.target.value))),
      model.mines.length > 0 && select("Mine", "mine", [["", "–"], ...model.mines.map((name) => [name, name])]),
      h("fieldset", h("legend", t("Results. Leave out what was not measured.")),
        [...IONS, ...model.extras.filter((name) => !place.includes(name))].map(value)),
      h("fieldset", h("legend", t(place.length ? "Place" : "Place, for the record only")),
        (place.length ? place : Object.keys(PLACE)).map(value)),
      field(t("Note"), "note", { maxlength: 1000 }),
      h("div.signature", whoFields()),
      h("p.error", { role: "alert" }, noCommands() || fault),
      h("div.buttons",
        h("button.primary", { disabled: busy || Boolean(noCommands()) }, t("Identify")),
        h("button", { type: "reset" }, t("Clear the form"))));
  }

  const turn = (label, change) => h("button", { "data-key": label, onclick: () => refresh(change()) }, t(label));
  const row = (seep) =>
    h("tr", { "data-key": seep.seq },
      h("td.when", stamp(seep.time)),
      h("td", h("button", { onclick: () => open(seep) }, seep.name)),
      h("td.long", h("b", naming(seep)), dissent(seep)),
      h("td", seep.rules.map((rule) => [badge(rule.level, false), " "])),
      h("td.long", withNote(seep.by, seep.note)));

  return {
    async load() {
      page = await seeps(starts.at(-1), language);
      shown = page.seeps.find((seep) => seep.seq === shown?.seq) ?? shown; // in the language of the moment
    },
    draw: () => [
      h("div.heading", { "data-key": "heading" }, h("h2", t("New seep"))),
      mine.site.source_models.length > 0
        ? h("div.seep", { "data-key": "seep" }, form(mine.site.source_models), shown && answer(shown, piper))
        : h("p.empty", t("No station has a source model.")),
      page?.seeps.length > 0 && [
        h("div.heading", { "data-key": "kept" },
          h("h2", t("On record")),
          h("div.buttons",
            starts.length > 1 && turn("Newer", () => starts.pop()),
            page.more && turn("Older", () => starts.push(page.seeps.at(-1).seq)))),
        h("section.card.list", table(["Time", "Place", "Source", "Alarm level", "By"].map((name) => t(name)), page.seeps.map(row))),
      ],
    ],
  };
}

function dissent(seep) {
  const [label, other] = rivalOf(seep);
  return other?.differs && ` · ${t(label)}: ${naming({ ...seep, ...other })}`;
}

function answer(seep, piper) {
  const notes = [...seep.flags, ...seep.cautions, seep.missing.length > 0 && t("It lacks {}.", seep.missing.join(", "))];
  const nearest = seep.nearest.map((near) =>
    h("tr", h("th", near.sample_id), h("td", near.source), h("td.figure", near.distance.toFixed(2))));
  const given = Object.entries(seep.values).map(([name, value]) => `${labelOf(name)} ${number(value)}`);
  const shares = seep.shares_identifiable ? seep.shares : {};
  return [
    h("section.card.answer", { "data-key": "answer", role: "status" },
      h("h3", seep.name, " ", h("small", stamp(seep.time), " · ", seep.by)),
      seep.seq === null && h("p.error", t("This answer could not be kept on record.")),
      sourceLines(seep),
      !seep.unknown && h("p.verdict", h("span", t("Candidates")), h("b", seep.candidates.join(", "))),
      seep.rules.map((rule) => h("p.rule", badge(rule.level, false), " ", rule.title ?? rule.rule, h("br"), h("b", rule.action))),
      seep.rules.length > 0 && h("div.buttons",
        h("small", t("Nobody has been told.")), h("button", { onclick: () => observe() }, t("Report an observation"))),
      h("div.water", waterTable({ ...seep, shares })),
      table(["Nearest samples", "Source", "Distance"].map((name) => t(name)), nearest),
      notes.filter(Boolean).map((note) => h("p.note", withNote(t("Note"), note))),
      h("p.note", withNote(t("As entered, in standard units"), given.join(" · ")))),
    piper && piperFigure(piper, seep.piper.map((point) => [point]), "This sample"),
  ];
}
