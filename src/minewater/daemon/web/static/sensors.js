// The whole site's sensors that are dead, stuck or pegged.

import { stationLink } from "./alarms.js";
import { get } from "./daemon.js";
import { h, table } from "./dom.js";
import { ago, number } from "./format.js";
import { language, quantityName, t } from "./words.js";

// The worst first.
const kinds = () => ({
  dead: t("Dead: it has gone silent"),
  refused: t("Dead: its values are refused"),
  stuck: t("Stuck"),
  pegged: t("Pegged at the top of its range"),
  "out of range": t("Out of range"),
  "at fault": t("At fault"),
  unheard: t("Never heard from"),
});

export const loadSensors = () => get("sensors", { lang: language });

/** `match` is a part of a station's name. */
export function sensorList({ troubled, count, finds_dead }, match = "") {
  const words = kinds();
  const rank = ({ kind }) => Object.keys(words).indexOf(kind);
  const names = [t("Station"), t("State"), t("Sensor"), t("Last value"), t("Began")];
  const cells = (own) => [
    stationLink(own.station),
    [h("span.warning.fault", h("i.mark"), words[own.kind]), own.detail && [" ", h("small", own.detail)]],
    own.quantity ? quantityName(own.quantity) : t("Every sensor"),
    own.time !== null && [`${number(own.value)} ${own.unit} `, h("small", ago(own.time))],
    own.since !== null && ago(own.since),
  ];
  const row = (own) =>
    h("tr", { "data-key": `${own.station}\n${own.quantity}` },
      cells(own).map((cell, place) => h("td", { "data-name": names[place] }, cell)));
  const rows = troubled.filter(({ station }) => station.toLowerCase().includes(match.toLowerCase()));
  return h("section.card.list.facts.sensors", { "data-key": "sensors" },
    !troubled.length && h("p", t("None of the {} sensors is dead, stuck or pegged.", count)),
    !finds_dead && h("p.error", t("The rule `silent` is turned off, so a sensor that has gone silent is not listed.")),
    rows.length > 0 && table(names, rows.sort((one, other) => rank(one) - rank(other)).map(row)),
    troubled.length > 0 && !rows.length && h("p", t("Nothing matches.")));
}
