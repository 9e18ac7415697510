// A plan of the mine, with its stations in their alarm colours.

import { alarmRow, search } from "./alarms.js";
import { mine, unseen } from "./daemon.js";
import { h, svg } from "./dom.js";
import { LEVEL_SHAPES } from "./marks.js";
import { LEVELS, stationPath, urgency, worstAlarms } from "./parts.js";
import { loadSensors } from "./sensors.js";
import { t } from "./words.js";

const IMAGE = "api/page/plan";
const FEW_STATIONS = 30; // with more, only those that matter are named, and Tab passes over the rest
const ZOOMS = [1, 2, 4];
const SQUARE = "m-3.2-3.2h6.4v6.4h-6.4z";
const UNSEEING = ["dead", "refused", "unheard"];

export function planView(_, refresh) {
  let [match, zoom, fault, blind] = ["", 1, "", new Set()];
  let loaded;

  function pin({ name, alarm }, named) {
    const [x, y] = mine.site.plan.stations[name];
    const state = alarm ? t(alarm.level.toUpperCase()) : blind.has(name) ? t("Not heard") : t("No alarm");
    const classes = ["pin", alarm?.level, alarm && unseen(alarm) && "calling", blind.has(name) && "unheard", named && "named"];
    return svg("svg", { x: `${x}%`, y: `${y}%`, "data-key": name },
      svg("a", { href: stationPath(name), class: classes.filter(Boolean).join(" "), tabindex: !(named || alarm) && -1, "aria-label": `${name}: ${state}` },
        svg("title", {}, [name, state, alarm?.title].filter(Boolean).join(" · ")),
        svg("path", { d: `M0 0${LEVEL_SHAPES[alarm?.level] ?? SQUARE}` }),
        svg("text", { y: y < 8 ? "1.9em" : "-1.15em", "text-anchor": x < 15 ? "start" : x > 85 ? "end" : "middle" }, name)));
  }

  function key(shape, classes, label) {
    const swatch = svg("g", { class: `pin ${classes}` }, svg("path", { d: `M0 0${shape}` }));
    return h("span", svg("svg", { viewBox: "-7 -7 14 14", "aria-hidden": "true" }, swatch), label);
  }

  return {
    async load() {
      if (!mine.site.plan) return;
      const { troubled } = await loadSensors();
      blind = new Set(troubled.filter((own) => !own.quantity && UNSEEING.includes(own.kind)).map((own) => own.station));
      if (loaded === mine.live.loaded) return;
      // An <img> cannot say why it failed.
      const reply = await fetch(new URL(IMAGE, location.origin + location.pathname), { headers: { "X-Minewater-Page": "1" } });
      fault = reply.ok ? "" : (await reply.json()).error;
      if (reply.ok) await reply.body.cancel();
      loaded = mine.live.loaded;
    },
    draw() {
      if (!mine.site.plan) return h("p.empty", t("The site file gives no plan."));
      const placed = new Set(Object.keys(mine.site.plan.stations));
      const worst = worstAlarms();
      // The worst is drawn last, and so on top.
      const pins = [...placed]
        .filter((name) => worst.has(name) || name.toLowerCase().includes(match))
        .map((name) => ({ name, alarm: worst.get(name) }))
        .sort((one, other) => urgency(one.alarm) - urgency(other.alarm));
      const sought = new Set(pins.map(({ name }) => name).filter((name) => name.toLowerCase().includes(match)));
      const isNamed = ({ name, alarm }) =>
        (sought.has(name) && sought.size <= FEW_STATIONS * zoom ** 2) || (!match && urgency(alarm) > urgency(pins.at(-FEW_STATIONS)?.alarm));
      const elsewhere = [...worst.values()].filter((alarm) => !placed.has(alarm.station));
      const zoomButton = (times) =>
        h("button", { onclick: () => refresh((zoom = times)), "aria-pressed": String(times === zoom) }, `${times}×`);
      return [
        h("div.heading", { "data-key": "heading" },
          h("h2", t("Plan")),
          h("span.legend.pins",
            LEVELS.map((level) => key(LEVEL_SHAPES[level], level, t(level.toUpperCase()))),
            key(SQUARE, "", t("No alarm")),
            key(SQUARE, "unheard", t("Not heard"))),
          h("div.buttons",
            placed.size > FEW_STATIONS && search(t("Find a station"), (event) => refresh((match = event.target.value.toLowerCase()))),
            h("div.spans", { role: "group", "aria-label": t("Zoom in") }, ZOOMS.map(zoomButton)))),
        fault && h("p.banner.warning", h("b", t("The plan's image cannot be shown.")), " ", fault),
        loaded && h("section.card.plan", { class: `zoom-${zoom}${placed.size > FEW_STATIONS * zoom ** 2 ? " crowded" : ""}`, "data-key": "plan" },
          h("div.sheet", { class: fault && "blank" },
            !fault && h("img", { src: `${IMAGE}?loaded=${loaded}`, alt: t("Plan") }),
            svg("svg", {}, pins.map((own) => pin(own, isNamed(own)))))),
        elsewhere.length > 0 && [
          h("div.heading", { "data-key": "elsewhere" }, h("h2", t("Not on the plan"))),
          h("section.alarms", elsewhere.map(alarmRow)),
        ],
      ];
    },
    drawn(root) {
      const image = root.querySelector(".sheet img");
      function fit() {
        root.style.setProperty("--proportions", image?.naturalWidth / image?.naturalHeight || 2);
        uncover([...root.querySelectorAll(".sheet .named")].reverse());
      }
      if (image?.complete === false) image.onload = fit;
      else fit();
    },
  };
}

/** Of names that would overlap, only the first shows. */
function uncover(pins) {
  const shown = [];
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  pins.map((pin) => pin.querySelector("text").getBoundingClientRect()).forEach((box, place) => {
    if (shown.some((other) => overlap(box, other))) pins[place].classList.add("covered");
    else shown.push(box);
  });
}
