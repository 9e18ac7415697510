// What a chart says of one moment: each value with its unit, at the time that it was taken.
//
// A plot's `reads` each have `times` and `text(place)`. Those of whole days also have `ends`.

import { siteDate, siteTime } from "./format.js";

/** The place of the first time that is not before `time_s`. */
export function placeOf(times, time_s) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time_s) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** -1 if there is none. */
function nearest(times, time_s) {
  const after = placeOf(times, time_s);
  return after < times.length && !(time_s - times[after - 1] < times[after] - time_s) ? after : after - 1;
}

/** The time of the nearest reading, if one is within reach. */
export function snap(plot, time_s, reach_s) {
  const near = plot.reads.filter(({ ends }) => !ends).map(({ times }) => times[nearest(times, time_s)]);
  const away_s = (time) => Math.abs(time - time_s);
  return near.filter((time) => away_s(time) <= reach_s).sort((a, b) => away_s(a) - away_s(b))[0] ?? time_s;
}

/** The time of the next reading, or with a `direction` of -1 the one before. */
export function step(plot, time_s, direction) {
  const beside = [...plot.reads, ...plot.markReads].map(({ times }) => {
    const place = placeOf(times, time_s);
    return times[direction < 0 ? place - 1 : place + (times[place] === time_s)];
  });
  return beside.filter((time) => time !== undefined).sort((a, b) => direction * (a - b))[0];
}

export const moment = (time_s) => siteTime(time_s).replace(/:00$/, "");

/** Only the chart that holds the cursor repeats its time, and names the alarms. */
export function readOut(plot, time_s, reach_s, holdsCursor) {
  const found = new Map(); // by their time, in words
  for (const { times, ends, text } of holdsCursor ? [...plot.reads, ...plot.markReads] : plot.reads) {
    const after = placeOf(times, time_s);
    const place = ends ? after - (times[after] !== time_s) : nearest(times, time_s);
    if (!(ends ? time_s < ends[place] : Math.abs(times[place] - time_s) <= reach_s)) continue;
    const when = ends ? siteDate(times[place]) : moment(times[place]);
    found.set(when, [...(found.get(when) ?? []), text(place)]);
  }
  const isPlain = !holdsCursor && found.size === 1 && found.has(moment(time_s));
  return [...found].flat(2).slice(isPlain ? 1 : 0).join("\n");
}
