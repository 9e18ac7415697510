// What went wrong, in words for people. The daemon's own are for programs.

import { t } from "./words.js";

export function plainly({ status, code, parts: [part] = [] }) {
  switch (code ?? status) {
    case "acknowledged": return t("{} has already acknowledged it.", part);
    case "news": return t("This alarm has changed since you opened it. Cancel, and look at it again.");
    case "gone": return t("This alarm has ended, or someone has already dealt with it.");
    case "still-there": return t("Its condition is still there, so it cannot be reset.");
    case "muted": return t("{} has just muted this. Cancel, and look at it again.", part);
    case "not-muted": return t("It is no longer muted.");
    case "no-rule": return t("That does not apply at this station.");
    case "full": return t("Too many observations stand at this station. Reset some first.");
    case "no-station": return t("There is no station called {}. Choose one from the list.", part);
    case "no-name": return t("Give your name, in ordinary letters.");
    case "no-note": return t("Say what was seen.");
    case "bad-period": return t("That period is not right. Its start must come before its end.");
    case "wrong-password": return t("That name or password is not right.");
    case "wrong-token": return t("That token is not right.");
    case "needs-token": return t("This needs the operate token.");
    case "needs-account": return t("This needs the name and password of an operator.");
    case "viewer": return t("{} may only view. Ask an operator.", part);
    case "throttled": return t("Too many tries. Wait {} s.", part);
    case "no-commands": return t("This site has no operate token, so it takes no commands.");
    case "other-site": return t("A proxy has changed this page's address. Tell whoever runs the daemon.");
    case 400: case 413: return t("The daemon could not use that. Check what was entered.");
    case 401: case 403: return t("This screen is not allowed to do that. Sign in again.");
    case 404: return t("The site has no such station or rule.");
    case 409: case "several": return t("That no longer applies. Cancel, and look at it again.");
    case 503: return t("The daemon cannot do that just now. Try again.");
    default: return t("The daemon did not answer as it should.");
  }
}

/** With no answer, or only a proxy's, a command may or may not have got through. */
export const whyNotDone = (failure) =>
  failure.status < 500 || failure.status === 503
    ? plainly(failure)
    : t("The daemon did not answer, so this may not have been done.");
