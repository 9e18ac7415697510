// The month's report, as a download.

import { call, mine } from "./daemon.js";
import { h } from "./dom.js";
import { plainly } from "./errors.js";
import { siteDate } from "./format.js";
import { language, t } from "./words.js";

const MONTHS_OFFERED = 120;
const KEEP_FILE_MS = 60_000;
const PATIENCE_MS = 600_000;

/** This month, and then those before it. */
function months() {
  const [year, month] = siteDate(mine.live.now).split("-").map(Number);
  const first = (back) => new Date(Date.UTC(year, month - 1 - back)).toISOString().slice(0, 7);
  return Array.from({ length: MONTHS_OFFERED }, (_, back) => first(back));
}

export function reportView(_, refresh) {
  let chosen, failure;
  let busy = false;

  async function download(format) {
    const month = chosen;
    [busy, failure] = [true, null];
    refresh();
    try {
      const answer = await call(`api/report?${new URLSearchParams({ month, format, language })}`, {}, PATIENCE_MS);
      if (!answer.ok) {
        const body = await answer.json().catch(() => null); // a proxy's answer is not JSON
        throw Object.assign(new Error(), { status: answer.status, reason: body?.error });
      }
      const href = URL.createObjectURL(await answer.blob());
      h("a", { href, download: `report-${month}.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), KEEP_FILE_MS);
    } catch (error) {
      failure = [plainly({ status: error.status }), error.reason].filter(Boolean).join(" ");
    }
    busy = false;
    refresh();
  }

  const button = (format, label) =>
    h("button", { "data-key": format, disabled: busy, onclick: () => download(format) }, label);
  return {
    draw() {
      const offered = months();
      chosen ??= offered[1];
      const option = (month) =>
        h("option", { value: month, selected: month === chosen }, month === offered[0] ? t("{}, so far", month) : month);
      return [
        h("div.heading", h("h2", t("Monthly report"))),
        h("section.card.report",
          h("p", t("Permit limits with their samples, flows, storages, analyses, observations and alarm performance.")),
          h("div.buttons",
            h("label", t("Month"), " ", h("select", { onchange: (event) => (chosen = event.target.value) }, offered.map(option))),
            button("html", t("Download to read or print")),
            button("xlsx", t("Download the workbook"))),
          h("p", { role: "status" }, busy && t("Making the report…"), failure && [h("b", t("The report was not made.")), " ", failure])),
      ];
    },
  };
}
