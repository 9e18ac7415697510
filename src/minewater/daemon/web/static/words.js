// The page is written in English. Chinese comes from chinese/ and from the daemon's messages.

import common from "./chinese/common.js";
import desk from "./chinese/desk.js";
import flow from "./chinese/flow.js";
import permit from "./chinese/permit.js";
import storage from "./chinese/storage.js";
import trends from "./chinese/trends.js";
import { mine } from "./daemon.js";
import { recall, remember } from "./memory.js";

const CHINESE = { ...common, ...desk, ...flow, ...permit, ...storage, ...trends };

const asked = new URLSearchParams(location.search).get("lang") ?? recall("language");
export let language = (asked ?? navigator.language).startsWith("zh") ? "zh" : "en";

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  remember("language", language);
}

/** Looks up only own keys: a quantity may well be called "constructor". */
export const entry = (table, key) => (table && Object.hasOwn(table, key) ? table[key] : undefined);

/** Translates a phrase, and fills each {} in order. */
export function t(phrase, ...parts) {
  const chinese = language === "zh" && (entry(CHINESE, phrase) ?? entry(mine.site?.chinese, phrase));
  return (chinese || phrase).replaceAll("{}", () => parts.shift());
}

export const quantityName = (name) => entry(mine.site.labels, name)?.[language] ?? name;
