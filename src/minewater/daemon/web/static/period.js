// The period that a station's charts show. It lives in the address, and so survives Back and reload.

import { mine } from "./daemon.js";
import { h, show } from "./dom.js";
import { DAY_S, daysAfter, fromWall, seconds, siteTime, spanName, toWall } from "./format.js";
import { language, t } from "./words.js";

const SHORTEST_S = 10;
const [EARLIEST_S, LATEST_S] = ["1800-01-02T00:00Z", "2200-01-01T00:00Z"].map(seconds);
const SETTLE_MS = 120; // a drag or a turn of the wheel is one step back, and one request

const spanSeconds = (span) => parseInt(span) * (span.endsWith("h") ? 3600 : DAY_S);

/** A time with no offset is the site's. A bare date at the end is included whole. */
function readTime(text, isEnd) {
  const [, date, clock, offset] = text?.match(/^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+)(.*))?$/) ?? [];
  if (offset) return seconds(`${date}T${clock}${offset.replace(" ", "+")}`);
  const time_s = fromWall(seconds(`${date}T${clock ?? "00:00"}Z`));
  return isEnd && !clock ? daysAfter(time_s, 1) : time_s;
}

/** In the hour that repeats, only UTC says which is meant. */
const writeTime = (time_s) =>
  fromWall(toWall(time_s)) === time_s
    ? siteTime(time_s).replace(" ", "T")
    : new Date(time_s * 1000).toISOString().replace(".000", "");

export class Period {
  span = null; // such as "7d", up to now, or "all"
  fixed = null; // or else [from, to]
  whole = null; // what "all" was last found to mean
  other = ""; // the station that is laid over this one
  fault = ""; // in what was asked for
  #onChange;
  #onMove;
  #timer;

  /** `onMove` must be quick. `onChange` follows once a gesture has settled. */
  constructor(onChange, onMove) {
    [this.#onChange, this.#onMove] = [onChange, onMove];
  }

  /** With no period in the address, it is the one that the station `opens` on. */
  open(opens) {
    const query = new URLSearchParams(location.hash.split("?")[1]);
    this.other = query.get("with") ?? "";
    if (mine.site.spans.includes(query.get("span"))) this.span = query.get("span");
    else if (query.has("from") || query.has("to")) this.#take(query.get("from"), query.get("to"));
    if (this.isOpen) return;
    if (opens.ends === null) this.span = opens.span;
    else this.fixed = [opens.ends - spanSeconds(opens.span), opens.ends].map(Math.ceil);
  }

  get isOpen() {
    return Boolean(this.span ?? this.fixed);
  }

  get range() {
    const { now } = mine.live;
    return this.fixed ?? (this.span === "all" ? this.whole ?? [now - DAY_S, now] : [now - spanSeconds(this.span), now]);
  }

  /** As the daemon wants it. */
  get query() {
    return this.fixed ? { from: this.fixed[0], to: this.fixed[1] } : { span: this.span };
  }

  #take(from, to) {
    const range = [readTime(from), to ? readTime(to, true) : Math.ceil(mine.live.now)];
    const sound = EARLIEST_S <= range[0] && range[0] + 1 <= range[1] && range[1] <= LATEST_S;
    this.fault = sound ? "" : t("Give a start, and a later end, as dates such as 2027-03-01.");
    if (sound) [this.span, this.fixed] = [null, range];
    return sound;
  }

  type(from, to) {
    if (this.#take(from, to)) this.#commit();
    else this.#onChange();
  }

  follow(span) {
    [this.span, this.fixed, this.fault] = [span, null, ""];
    this.#commit();
  }

  compare(other) {
    this.other = other;
    this.#commit();
  }

  show(from, to, settled = true) {
    const length_s = Math.round(Math.min(Math.max(to - from, SHORTEST_S), LATEST_S - EARLIEST_S));
    const start_s = Math.round(Math.min(Math.max((from + to - length_s) / 2, EARLIEST_S), LATEST_S - length_s));
    [this.span, this.fixed, this.fault] = [null, [start_s, start_s + length_s], ""];
    if (settled) return this.#commit();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#commit(), SETTLE_MS);
    this.#onMove();
  }

  /** A factor under 1 zooms in. What is `at_s` stays where it is. */
  zoom(factor, at_s, settled) {
    const [from, to] = this.range;
    at_s ??= this.span && this.span !== "all" ? to : (from + to) / 2;
    this.show(at_s - (at_s - from) * factor, at_s + (to - at_s) * factor, settled);
  }

  pan(lengths, settled) {
    const [from, to] = this.range;
    this.show(from + lengths * (to - from), to + lengths * (to - from), settled);
  }

  centre(time_s, factor = 1) {
    const [from, to] = this.range;
    this.show(time_s - (factor * (to - from)) / 2, time_s + (factor * (to - from)) / 2);
  }

  close() {
    clearTimeout(this.#timer);
  }

  #commit() {
    this.close();
    const own = this.fixed ? { from: writeTime(this.fixed[0]), to: writeTime(this.fixed[1]) } : this.query;
    const query = String(new URLSearchParams(this.other ? { ...own, with: this.other } : own)).replaceAll("%3A", ":");
    const hash = `${location.hash.split("?")[0]}?${query}`;
    if (hash !== location.hash) history.pushState(null, "", hash);
    this.#onChange();
  }
}

export function periodBar(period) {
  const button = (label, sign, onclick) => h("button", { onclick, title: label, "aria-label": label }, sign);
  const spanButton = (span) =>
    h("button", { onclick: () => period.follow(span), "aria-pressed": String(span === period.span) }, spanName(span));
  const date = (label, name) => h("label", h("span", label), h("input", { type: "datetime-local", name, required: true }));
  function onsubmit(event) {
    event.preventDefault();
    const { from, to } = event.target.elements;
    period.type(from.value, to.value);
    if (!period.fault) event.target.edited = false;
  }
  return h("div.period", { "data-key": "period" },
    h("div.spans", { role: "group", "aria-label": t("Period") }, mine.site.spans.map(spanButton)),
    h("div.spans.moves",
      button(t("Move earlier"), "◀", () => period.pan(-0.5)),
      button(t("Zoom out"), "−", () => period.zoom(2)),
      button(t("Zoom in"), "+", () => period.zoom(0.5)),
      button(t("Move later"), "▶", () => period.pan(0.5))),
    h("form.dates", { onsubmit, oninput: (event) => (event.currentTarget.edited = true) },
      date(t("Start"), "from"), date(t("End"), "to"), h("button", t("Show"))),
    mine.site.stations.length > 1 &&
      h("select", { "aria-label": t("Compare with"), "data-keep": true, onchange: (event) => period.compare(event.target.value) }),
    h("p.error", { role: "alert" }, period.fault));
}

export function fillPeriodBar(root, period, station) {
  fillDates(root, period);
  fillChooser(root.querySelector(".period select"), period, station);
}

/** The dates follow the period, except while someone is typing others. */
function fillDates(root, period) {
  const form = root.querySelector("form.dates");
  const asked = JSON.stringify(period.query);
  if (!form || (form.shown === asked && (form.edited || form.contains(document.activeElement)))) return;
  const [from, to] = period.range;
  form.elements.from.value = siteTime(from).slice(0, 16);
  form.elements.to.value = siteTime(to + 59).slice(0, 16);
  Object.assign(form, { shown: asked, edited: false });
}

/** Only when its choices change, as a site may have hundreds of stations. */
function fillChooser(select, period, station) {
  const choices = [mine.live.loaded, language].join();
  if (!select || select.shown === choices) return;
  const option = (name) => h("option", { value: name, selected: name === period.other }, name);
  show(select, h("option", { value: "" }, `${t("Compare with")}…`), mine.site.stations.filter((name) => name !== station).map(option));
  select.shown = choices;
}

export function download(period, station) {
  const [from, to] = [Math.floor(period.range[0]), Math.ceil(period.range[1])];
  const stations = [station, period.other].filter((name) => mine.site.stations.includes(name));
  const query = new URLSearchParams([
    ...stations.map((name) => ["station", name]),
    ...Object.entries({ from: writeTime(from), to: writeTime(to), signals: true, flags: true }),
  ]);
  const name = `${[...stations, ...[from, to].map((time_s) => siteTime(time_s).slice(0, 10))].join("_")}.csv`;
  return h("a.button", { href: `api/page/download?${query}`, download: name }, t("Download CSV"));
}
