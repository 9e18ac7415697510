// What every view has above it: the site, the clock, and whether the mine is being watched.

import { address } from "./address.js";
import { observe } from "./commands.js";
import { blind, lost, mine, stands, unseen } from "./daemon.js";
import { backToDialog, placeDialog } from "./dialog.js";
import { h, show } from "./dom.js";
import { duration, siteTime } from "./format.js";
import * as horn from "./horn.js";
import { LEVELS, badge, stationName } from "./parts.js";
import { whoIsHere } from "./who.js";
import { language, switchLanguage, t } from "./words.js";

export const tabs = () => ({
  "": t("Overview"),
  alarms: t("Alarms"),
  journal: t("Journal"),
  handover: t("Handover"),
  health: t("Health"),
  seep: t("New seep"),
  report: t("Report"),
  ...(mine.site?.plan && { plan: t("Plan") }),
});

const counted = (alarm) => stands(alarm) || unseen(alarm);

export function drawFrame(current) {
  if (document.documentElement.lang !== language) document.documentElement.lang = language; // it restyles the page
  document.body.classList.toggle("lost", lost());
  if (mine.live) show(document.getElementById("header"), header(current));
  show(document.getElementById("status"), h("div", { role: "alert" }, banners()), summary());
  placeDialog();
  const count = mine.alarms.filter(counted).length;
  const state = blind() ? `⚠ ${t(lost() ? "NO CONNECTION" : "NOT WATCHING")} ·` : count && `(${count})`;
  if (mine.site) document.title = `${state || ""} ${mine.site.name}`;
}

function header(current) {
  const links = Object.entries(tabs()).map(([path, name]) =>
    h("a", { href: `#/${path}`, "aria-current": path === current && "page" }, name),
  );
  const other = language === "zh" ? { lang: "en", name: "English" } : { lang: "zh", name: "中文" };
  return [
    h("h1", mine.site.name, mine.site.simulated && h("span.tag", t("SIMULATED DATA"))),
    h("nav", links),
    h("div.tools",
      h("button", { onclick: () => observe() }, t("Report an observation")),
      h("button", { onclick: switchLanguage, lang: other.lang }, other.name),
      whoIsHere()),
    h("time", siteTime(mine.live.now), " ", h("small", mine.site.timezone)),
  ];
}

const banner = (kind, key, title, ...text) =>
  h("p.banner", { class: kind, "data-key": key }, h("b", title), " ", text);

function banners() {
  if (mine.signedOut) {
    const again = h("button", { onclick: () => location.reload() }, t("Sign in"));
    return banner("blind", "out", t("NOT SIGNED IN"), t("New alarms are not shown."), again);
  }
  if (lost()) {
    const text = t("The daemon does not answer. New alarms are not shown, and all below is old.");
    const age = duration((Date.now() - mine.answeredAt) / 1000);
    // Hidden from screen readers, which would read the banner out again every second.
    const since = h("span", { "aria-hidden": "true" }, t("Last heard {} ago.", age));
    return banner("blind", "lost", t("NO CONNECTION"), text, " ", since);
  }
  return [true, false].map((blinding) => {
    const texts = mine.live?.faults.filter((f) => f.blinding === blinding).map((f) => f.text) ?? [];
    const [kind, title] = blinding ? ["blind", "NOT WATCHING"] : ["warning", "FAULT"];
    const meaning = blinding && `${t("A bad reading may raise no alarm.")} `;
    return texts.length > 0 && banner(kind, kind, t(title), meaning, texts.join("; "));
  });
}

function hush() {
  horn.silence();
  backToDialog();
}

function summary() {
  const mute = t("SOUND IS OFF: click here, or press any key, so that alarms can be heard.");
  const silence = h("button", { onclick: hush, "data-key": "hush" }, t("Silence"));
  return mine.live && [
    h("div.summary", { "data-key": "summary" },
      h("p", { role: "status" }, counts()),
      horn.sounding() && !horn.blocked() && silence),
    horn.blocked() && h("button.banner.mute", mute),
  ];
}

function counts() {
  const standing = mine.alarms.filter(counted);
  const note = (count, phrase) => count > 0 && h("span.note", t(phrase, count));
  const worst = standing.find(unseen);
  const byLevel = LEVELS.map((level) => {
    const own = standing.filter((alarm) => alarm.level === level);
    return own.length > 0 && h("a.count", { href: address("alarms", { level }) }, badge(level, own.some(unseen), own.length));
  });
  const none = blind() ? "Alarm state unknown" : "No standing alarms";
  return [
    // On a phone the banners scroll away, and this stays.
    (blind() || mine.live.faults.length > 0) &&
      h("strong.trouble", { class: blind() && "blinded" }, t(lost() ? "NO CONNECTION" : blind() ? "NOT WATCHING" : "FAULT")),
    standing.length ? byLevel : h("strong", t(none)),
    worst && h("strong.worst", `${stationName(worst.station)} · ${worst.title}`),
    note(standing.filter(unseen).length, "{} unacknowledged"),
    mine.shelves.length > 0 && h("a", { href: "#/alarms" }, note(mine.shelves.length, "{} shelved")),
    note(mine.alarms.length - standing.length, "{} cleared unseen"),
    note(mine.live.unheard, "Stations never heard from: {}"),
  ];
}
