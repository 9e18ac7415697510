// A view's filters live in the address, so that they survive Back, a reload and a pasted link.

import { h } from "./dom.js";
import { t } from "./words.js";

export const query = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

export const address = (path, filters) =>
  `#/${path}?${new URLSearchParams(Object.entries(filters).filter(([, value]) => value))}`.replace(/\?$/, "");

/** Controls for a view's filters. Changing one leaves any `before`, and so goes to the first page. */
export function filtersOf(path, refresh, fixed = {}) {
  let typing = "";
  const read = () => ({ ...fixed, ...query() });
  function set(name, value, typed) {
    const next = address(path, { ...read(), before: "", [name]: value });
    history[typed && typing === name ? "replaceState" : "pushState"](null, "", next); // one Back for a word
    [typing, fixed] = [typed ? name : "", {}];
    refresh();
  }
  const labelled = (label, name, control) => h("label", { "data-key": name }, h("small", t(label)), control);
  return {
    read,
    input: (label, name, type, more) =>
      labelled(label, name, h("input", {
        type, value: read()[name], oninput: (event) => set(name, event.target.value, true), ...more,
      })),
    /** `choices` are pairs of a value and its words. */
    choice: (label, name, choices) =>
      labelled(label, name, h("select", { onchange: (event) => set(name, event.target.value) },
        choices.map(([value, text]) =>
          h("option", { value, selected: value === (read()[name] ?? ""), "data-key": value }, text)))),
  };
}
