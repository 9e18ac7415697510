// Who is at this screen, and how a command proves whose it is.

import { command, mine, signIn } from "./daemon.js";
import { field, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { t } from "./words.js";

const nameField = (name) => field("Your name", h("input", { name, required: true, maxlength: 100 }));
const secretField = (label, name) =>
  field(label, h("input", { name, type: "password", required: true, autocomplete: "one-time-code" }));

/** A name is never filled in: the last person's would pass for the next one's. */
export function whoFields() {
  const { visitor, may_operate, has_accounts, takes_commands } = mine.live;
  if (visitor?.name && visitor.may_operate) return h("p.note", t("In the name of {}.", visitor.name));
  if (may_operate || !takes_commands) return nameField("by");
  return [
    nameField("by"),
    secretField(has_accounts ? "Password" : "Operate token", "secret"),
    h("p.note", t("This allows one command. The screen stays as it is.")),
  ];
}

export const noCommands = () =>
  (mine.live.takes_commands ? "" : t("This site has no operate token, so it takes no commands."));

/** `fields` include those of `whoFields`. */
export const sendAs = (verb, { secret, ...fields }) =>
  command(verb, fields, mine.live.has_accounts ? fields.by : "", secret);

/** For the header. One person can take over from another, and the alarms never leave the screen. */
export function whoIsHere() {
  const { visitor, has_accounts } = mine.live;
  const role = visitor && t(visitor.may_operate ? "operator" : "view only");
  const enter = () => openDialog(t("Sign in"), [nameField("name"), secretField("Password", "password")], signIn);
  return [
    visitor && h("span.who", h("b", visitor.name || t("Token")), " ", h("small", role)),
    has_accounts && !visitor?.by_proxy &&
      h("button", { onclick: enter, "data-key": "in" }, t(visitor?.name && visitor.may_operate ? "Change user" : "Sign in")),
    visitor && !visitor.by_proxy && h("form", { method: "post", action: "sign-out" }, h("button", t("Sign out"))),
  ];
}
