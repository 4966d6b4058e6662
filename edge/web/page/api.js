// Talking to the device. A failure is an Error whose message can be shown as it is.

import { asQuery } from "./place.js";
import { update } from "./store.js";
import { useEffect, useRef } from "./vendor/hooks.js";

export const GONE = 404;
export const STALE = 409;
export const LIVE_PATIENCE_MS = 8000; // A device that has lost power refuses nothing: it never answers.
const PATIENCE_MS = 60_000;
const HISTORY_EVERY_MS = 3000;
const REST = 3; // After a slow query, the device gets this many times as long to itself.

let changesMade = 0;
let changesWaiting = 0;
let lastChange = Promise.resolve();
const sleepers = new Set();

export function address(path, query = {}) {
  // The page's own user and password are left out, since fetch refuses them.
  const url = new URL(path, location.origin + location.pathname);
  url.search = asQuery(query);
  return url.href;
}

export const eventPath = (id, rest = "") => `events/${encodeURIComponent(id)}${rest}`;

export async function ask(path, query, { method, body, patienceMs = PATIENCE_MS, as = "json" } = {}) {
  const headers = { "X-Requested-With": "fetch" };
  const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(patienceMs) };
  const unanswered = () => Promise.reject(new Error("The device is not answering."));
  const response = await fetch(address(path, query), options).catch(unanswered);
  if (response.ok) return response[as]().catch(unanswered);
  const { status } = response;
  const { error = `The device answered with status ${status}.` } = await response.json().catch(() => ({}));
  const message = status === 401 ? "The device refuses the token. Reload the page, and give the new one." : error;
  throw Object.assign(new Error(message), { status });
}

/** An answer that a change of ours has overtaken is asked for again. */
export async function read(path, query) {
  for (;;) {
    const before = changesMade;
    const answer = await ask(path, query);
    if (before === changesMade) return answer;
  }
}

export async function write(method, path, body, query) {
  try {
    return await ask(path, query, { method, body });
  } finally {
    changesMade += 1;
    wakeAll();
  }
}

/** Changes reach the device one at a time, in the order in which a person made them. */
export function inTurn(change) {
  changesWaiting += 1;
  const done = lastChange.then(change).finally(() => (changesWaiting -= 1));
  lastChange = done.catch(() => {});
  return done;
}

/** Repeats `work` while the component is on show, and at once after each change. Runs never overlap. */
export function usePolling(work, dependencies, everyMs = null) {
  useEffect(() => {
    let isWanted = true;
    (async () => {
      while (isWanted) {
        const began = performance.now();
        if (!document.hidden) await work().catch(console.warn);
        await sleep(everyMs ?? Math.max(HISTORY_EVERY_MS, REST * (performance.now() - began)));
      }
    })();
    return () => (isWanted = false);
  }, dependencies);
}

/** The latest `answer` to this very question, and the `fault` if it could not be renewed. */
export function useAnswer(path, query) {
  const question = address(path, query);
  const latest = useRef();
  if (latest.current?.question !== question) latest.current = { question };
  const own = latest.current;
  usePolling(async () => {
    try {
      Object.assign(own, { answer: await read(path, query), fault: null });
    } catch ({ message }) {
      own.fault = message;
    }
    update();
  }, [own]);
  return own;
}

function sleep(ms) {
  return new Promise((resume) => {
    const timer = setTimeout(wake, ms);
    function wake() {
      clearTimeout(timer);
      sleepers.delete(wake);
      resume();
    }
    sleepers.add(wake);
  });
}

function wakeAll() {
  for (const wake of sleepers) wake();
}

document.addEventListener("visibilitychange", wakeAll);
addEventListener("beforeunload", (event) => changesWaiting && event.preventDefault());
