// The one dialog. It is not modal, since the alarm bar above it, with Silence, must go on working.

import { h } from "./dom.js";
import { whyNotDone } from "./errors.js";
import { t } from "./words.js";

const dialog = document.getElementById("dialog");
const covered = ["header", "view"].map((id) => document.getElementById(id));
let opener, lastField;

export const field = (label, control) => h("label", t(label), control);

/** `send` gets the fields that are filled in. If it returns words, they stay to be read. */
export function openDialog(title, fields, send, refusal = "") {
  const error = h("p.error", { role: "alert" }, refusal);
  const confirm = h("button.primary", { "aria-disabled": String(Boolean(refusal)) }, title);
  const cancel = h("button", { type: "button", onclick: closeDialog }, t("Cancel"));

  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.ariaDisabled === "true") return; // `disabled` would drop the keyboard's place
    [confirm.ariaDisabled, error.textContent] = ["true", ""];
    try {
      const outcome = await send(Object.fromEntries([...new FormData(form)].filter(([, text]) => text)));
      if (outcome) [error.textContent, cancel.textContent] = [outcome, t("Close")];
      else if (form.isConnected) closeDialog();
    } catch (failure) {
      [confirm.ariaDisabled, error.textContent] = ["false", whyNotDone(failure)];
    }
    error.scrollIntoView({ block: "nearest" });
  }

  const form = h("form", { onsubmit, autocomplete: "off" },
    h("h2", { id: "dialog-title" }, title), fields, error, h("div.buttons", confirm, cancel));
  if (!dialog.open) opener = document.activeElement;
  dialog.replaceChildren(form);
  dialog.show();
  for (const part of covered) part.inert = true;
  placeDialog();
  (form.querySelector("input:invalid") ?? form.querySelector("select, input") ?? confirm).focus();
  dialog.scrollTop = 0; // a long one is read from its top
}

export function closeDialog() {
  if (!dialog.open) return;
  for (const part of covered) part.inert = false;
  dialog.close();
  dialog.replaceChildren(); // it may hold a password
  opener?.focus({ preventScroll: true });
}

export const isAsking = () => dialog.open;
export const backToDialog = () => dialog.open && lastField?.focus();

export function placeDialog() {
  const bar = dialog.open && document.querySelector(".summary")?.getBoundingClientRect();
  if (bar) dialog.style.setProperty("--top", `${Math.min(bar.bottom, 0.5 * innerHeight)}px`);
}

dialog.addEventListener("focusin", (event) => (lastField = event.target));
