// How a mouse, a finger and the keyboard move the charts' period and their cursor.

import { snap, step } from "./readout.js";

const DRAG_PX = 6; // less is a click
export const REACH_PX = 16; // from the cursor to a reading that it reads out

/** `cursor` is shared by all the charts: it has a `time_s`, and `moveTo`. */
export function steer(chart, period, cursor) {
  const { place, band } = chart; // which outlast its canvas, as a drag must
  const area = () => chart.canvas.over.getBoundingClientRect();
  const across = (event) => Math.min(Math.max(event.clientX - area().left, 0), area().width);
  const timeAt = (px) => chart.canvas.posToVal(px, "x");
  const point = (px) => cursor.moveTo(snap(chart.plot, timeAt(px), timeAt(REACH_PX) - timeAt(0)), chart);
  let drag;

  place.onpointerdown = (event) => {
    if (event.button) return;
    drag = { start: across(event), pans: event.shiftKey || event.pointerType === "touch", range: period.range };
    place.setPointerCapture(event.pointerId);
    point(drag.start);
  };
  place.onpointermove = (event) => {
    const px = across(event);
    if (drag) drag.moved ||= Math.abs(px - drag.start) > DRAG_PX;
    if (!drag?.moved) return point(px);
    if (drag.pans) return period.show(...drag.range.map((time) => time + timeAt(drag.start) - timeAt(px)), false);
    Object.assign(band.style, { left: `${Math.min(px, drag.start)}px`, width: `${Math.abs(px - drag.start)}px` });
    band.hidden = false;
  };
  place.onpointerup = place.onpointercancel = (event) => {
    const selected = event.type === "pointerup" && drag?.moved && !drag.pans && [drag.start, across(event)];
    [drag, band.hidden] = [null, true];
    if (selected) period.show(timeAt(Math.min(...selected)), timeAt(Math.max(...selected)));
  };
  place.onpointerleave = (event) => event.pointerType !== "touch" && cursor.moveTo(null);
  place.ondblclick = (event) => period.zoom(3, timeAt(across(event)));
  // A plain turn of the wheel must still scroll the page. A pinch on a touchpad comes with Ctrl.
  place.onwheel = (event) => {
    const sideways_px = event.shiftKey ? event.deltaX + event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
    if (event.ctrlKey || event.metaKey) period.zoom(2 ** (event.deltaY / 200), timeAt(across(event)), false);
    else if (sideways_px) period.pan(sideways_px / area().width, false);
    else return;
    event.preventDefault();
  };
  place.onblur = () => cursor.moveTo(null);
  place.onkeydown = (event) => onKey(event, chart, period, cursor);
}

function onKey(event, chart, period, cursor) {
  const [from, to] = chart.range();
  const isShown = (time_s) => time_s !== null && from <= time_s && time_s <= to;
  const at_s = isShown(cursor.time_s) ? cursor.time_s : undefined;
  function move(direction, start_s) {
    const next_s = step(chart.plot, start_s ?? (direction < 0 ? to : from) - direction / 1000, direction);
    if (isShown(next_s)) cursor.moveTo(next_s, chart);
    else period.pan(direction / 2);
  }
  const arrow = (direction) => () => (event.shiftKey ? period.pan(direction / 2) : move(direction, at_s));
  const keys = {
    ArrowLeft: arrow(-1),
    ArrowRight: arrow(1),
    Home: () => move(1),
    End: () => move(-1),
    "+": () => period.zoom(0.5, at_s),
    "=": () => period.zoom(0.5, at_s),
    "-": () => period.zoom(2, at_s),
    Escape: () => cursor.moveTo(null),
  };
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
}
