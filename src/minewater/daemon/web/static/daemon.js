// All that the page asks of the daemon, and what it last heard.

const PATIENCE_MS = 3000; // with no answer for this long, the daemon is lost

export const mine = {
  site: null,
  live: null,
  alarms: [],
  shelves: [],
  latest: {}, // the values now, by alarm
  answeredAt: Date.now(),
  failures: 0, // in a row
  signedOut: false,
};

let signingIn; // this screen's last attempt

/** One dropped request is not yet news. A screen that has slept, or had its clock set, is. */
export const lost = () =>
  mine.signedOut || mine.failures > 1 || Math.abs(Date.now() - mine.answeredAt) > PATIENCE_MS;

export function call(path, { headers, ...options }, patienceMs) {
  // Not relative to the document, whose address may hold a password that fetch would refuse.
  return fetch(new URL(path, location.origin + location.pathname), {
    headers: { "X-Minewater-Page": "1", ...headers },
    signal: AbortSignal.timeout(patienceMs),
    redirect: "manual",
    ...options,
  });
}

async function parsed(reply) {
  const body = await reply.json().catch(() => null);
  if (reply.ok && body) return body;
  const facts = { status: reply.status, code: body?.code, parts: body?.parts };
  throw Object.assign(new Error(body?.error ?? `HTTP ${reply.status}`), facts);
}

/** A question that crosses a change of user carries a session that has just ended, so it is asked again. */
async function read(path, patienceMs = 10_000) {
  const reply = await call(path, {}, patienceMs);
  if (reply.status !== 401 || !signingIn) return parsed(reply);
  await signingIn.catch(() => null);
  return call(path, {}, patienceMs).then(parsed);
}

export const get = (view, query = {}, patienceMs) => read(`api/page/${view}?${new URLSearchParams(query)}`, patienceMs);

export const seeps = (before, lang) => read(`api/seeps?before=${before}&lang=${lang}`);

/** A `secret` goes with this command alone, and leaves the screen as it was. */
export function command(verb, body, name = "", secret = "") {
  const basic = btoa(String.fromCharCode(...new TextEncoder().encode(`${name}:${secret}`)));
  const headers = secret ? { Authorization: `Basic ${basic}` } : {};
  const path = `api/commands/${verb}?lang=${document.documentElement.lang}`;
  return call(path, { method: "POST", body: JSON.stringify(body), headers }, 10_000).then(parsed);
}

export async function signIn(fields) {
  signingIn = call("sign-in", { method: "POST", body: new URLSearchParams(fields) }, 10_000);
  const reply = await signingIn;
  if (reply.type !== "opaqueredirect") await parsed(reply);
}

export async function listen(lang) {
  try {
    const seen = { seen: mine.live?.version ?? "", seen_latest: mine.live?.latest_version ?? "" };
    const live = await get("live", { lang, ...seen }, 2 * PATIENCE_MS);
    if (live.edition !== document.documentElement.dataset.edition) return location.reload();
    if (live.loaded !== mine.live?.loaded) mine.site = await get("site");
    mine.alarms = live.alarms ?? mine.alarms;
    mine.shelves = live.shelves ?? mine.shelves;
    mine.latest = live.latest ?? mine.latest;
    Object.assign(mine, { live, answeredAt: Date.now(), failures: 0, signedOut: false });
  } catch (error) {
    mine.failures += 1;
    mine.signedOut = error.status === 401;
  }
}

export const stands = (alarm) => alarm.status !== "cleared-unacknowledged";
/** Whether it calls. A critical alarm goes on calling after it has cleared. */
export const unseen = (alarm) => alarm.status === "unacknowledged" || (!stands(alarm) && alarm.level === "critical");
export const blind = () => lost() || Boolean(mine.live?.faults.some((fault) => fault.blinding));
