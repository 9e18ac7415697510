// Keeps the page in step with the daemon, and shows the view that the address names.

import { acknowledge, observe } from "./commands.js";
import { listen, lost, mine } from "./daemon.js";
import { alarmsView } from "./desk.js";
import { closeDialog, isAsking } from "./dialog.js";
import { h, show } from "./dom.js";
import { plainly } from "./errors.js";
import { drawFrame, tabs } from "./frame.js";
import { handoverView } from "./handover.js";
import { healthView } from "./health.js";
import * as horn from "./horn.js";
import { journalView } from "./journal.js";
import { stationPath } from "./parts.js";
import { overview } from "./overview.js";
import { planView } from "./plan.js";
import { reportView } from "./report.js";
import { seepView } from "./seep.js";
import { stationView } from "./station.js";
import { language, t } from "./words.js";

const VIEWS = {
  "": overview,
  alarms: alarmsView,
  station: stationView,
  journal: journalView,
  handover: handoverView,
  health: healthView,
  seep: seepView,
  report: reportView,
  plan: planView,
};
const LOAD_EVERY_MS = 1000;
const root = document.getElementById("view");

// A view has `draw`, and may have `load`, `hurry`, `drawn` and `close`.
let open;
let listening = false;
let shown = "";

function route() {
  const [, name = "", argument = ""] = location.hash.match(/^#\/([a-z]*)\/?([^?]*)/) ?? [];
  const path = Object.hasOwn(VIEWS, name) ? name : "";
  open?.view.close?.();
  const decoded = new URLSearchParams(`name=${argument}`).get("name"); // this way never throws
  open = { path, name: decoded, view: VIEWS[path](decoded, refresh), dueAt: 0, loading: false, error: null };
  if (!mine.live) return;
  root.replaceChildren();
  root.focus({ preventScroll: true });
  scrollTo(0, 0);
  refresh();
}

/** An address that was typed may have a station's name in another case. */
function respell() {
  if (open.path !== "station" || mine.site.stations.includes(open.name)) return;
  const alike = mine.site.stations.filter((name) => name.toLowerCase() === open.name.toLowerCase());
  if (alike.length === 1) location.replace(location.hash.replace(/^[^?]*/, () => stationPath(alike[0])));
}

function refresh() {
  respell();
  Object.assign(open, { dueAt: 0, again: open.loading }); // what is loading may be out of date
  drawFrame(open.path);
  drawView();
  load(open);
}

async function load(own) {
  if (own.loading || performance.now() < own.dueAt) return;
  Object.assign(own, { loading: true, dueAt: performance.now() + LOAD_EVERY_MS });
  try {
    await own.view.load?.();
    own.error = null;
  } catch (error) {
    own.error = error;
  }
  own.loading = false;
  if (own.view.hurry?.()) own.dueAt = 0;
  if (own !== open) return;
  drawView();
  if (own.again) refresh();
}

/** A view that fails says so, and never stops the alarms above it. */
function drawView() {
  const notice = (error) => h("p.banner.warning", { title: error.message }, h("b", t("THIS VIEW IS NOT UP TO DATE")), " ",
    error.status && plainly(error));
  const keys = t("Keys: 1–{} views · A acknowledge · S or Alt+S silence · O observation · / find", Object.keys(tabs()).length);
  try {
    show(root, open.error && !lost() && notice(open.error), open.view.draw(), h("footer", keys));
    open.view.drawn?.(root);
  } catch (error) {
    reportError(error);
    root.replaceChildren(notice(error));
  }
}

function paint() {
  drawFrame(open.path);
  horn.sound();
  if (!mine.live && lost()) root.replaceChildren(); // or the first snapshot would linger
  const showing = [mine.live?.version, language, lost()].join();
  if (mine.live && showing !== shown) {
    shown = showing;
    refresh();
  }
  // The style sheet covers the page unless this keeps putting it off.
  for (const cover of document.getElementById("frozen").getAnimations()) cover.currentTime = 0;
}

async function tick() {
  if (mine.live && !document.hidden) load(open);
  if (!listening) {
    listening = true;
    await listen(language);
    listening = false;
  }
  paint();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.isComposing || !mine.live) return;
  const typing = event.target.closest("input, select, textarea");
  if (event.code === "KeyS" && (event.altKey || (isAsking() && !typing))) {
    horn.silence();
    return event.preventDefault();
  }
  if (event.key === "Escape" && isAsking()) return closeDialog();
  if (event.key === "Escape" && typing) {
    root.focus({ preventScroll: true }); // so that the other keys work again
    return event.preventDefault();
  }
  if (typing || isAsking() || event.altKey) return;
  const path = Object.keys(tabs())[event.key - 1];
  const waiting = mine.alarms.find((alarm) => alarm.status.endsWith("unacknowledged"));
  const keys = {
    a: () => waiting && acknowledge(waiting),
    s: horn.silence,
    o: observe,
    "/": () => root.querySelector("[type=search]")?.focus(),
  };
  const action = path === undefined ? keys[event.key.toLowerCase()] : () => (location.hash = `#/${path}`);
  if (!action) return;
  event.preventDefault();
  action();
}

addEventListener("hashchange", route);
addEventListener("keydown", onKey);
route();
const script = "static/ticker.js";
const policy = window.trustedTypes?.createPolicy("ticker", { createScriptURL: () => script });
new Worker(policy?.createScriptURL("") ?? script).onmessage = tick;
tick();
