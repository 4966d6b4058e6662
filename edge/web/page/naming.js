// Naming events, and undoing that. A change takes its events at the moment when it is asked for, and
// says which names it replaces, so that the device can refuse it if they have changed.

import { GONE, STALE, eventPath, inTurn, write } from "./api.js";
import { agrees } from "./controls.js";
import { deselect, list, move, moveTo, reread, rereadOnShow, shown, withName } from "./lists.js";
import { filterOf, openEvent } from "./place.js";
import { stepsOf } from "./steps.js";
import { focus, state, update } from "./store.js";
import { counted } from "./words.js";

export const CONFIRM = Symbol("each event's own best label");
export const steps = stepsOf("namings");

/** The events that a change would now apply to. */
export function targets() {
  const ids = state.place.event ? [state.place.event] : [...list().selected];
  return ids.map(shown).filter(Boolean);
}

export const selectedTotal = () => (!state.place.event && list().all ? list().all.total : targets().length);

/** `label` is a name, CONFIRM, or null to remove names. */
export function name(label) {
  const events = targets();
  if (list().all && !state.place.event) {
    if (label !== null) nameAll(label, filterOf(state.place), list().all);
  } else {
    const names = events
      .map((event) => ({ id: event.id, label: label === CONFIRM ? event.best_label : label, replaces: event.taught_label }))
      .filter((each) => each.label || label === null);
    if (!names.length) return;
    // Names that were given before are replaced only one at a time, or after asking.
    const isKept = (each) => events.length > 1 && label !== null && each.replaces && each.replaces !== each.label;
    nameListed(label, names.filter((each) => !isKept(each)), names.filter(isKept));
  }
  goOn(events);
}

function goOn(named) {
  const isWholeList = !state.place.event && (list().all || named.length === list().ids?.length);
  if (!state.place.event) deselect();
  if (isWholeList) return focus();
  moveTo(named.at(-1).id);
  move(1);
  focus();
}

function nameListed(label, names, kept = []) {
  const unsent = new Map(names.map((each) => [each.id, each.label]));
  update({ unsent: [...state.unsent, unsent] });
  save(`the ${label === null ? "removal" : "naming"} of ${counted(names.length, "event")}`, async () => {
    try {
      const { step, sent, refused } = await send(names);
      for (const each of sent) state.events.set(each.id, withName(state.events.get(each.id), each.label));
      const left = [...kept, ...refused];
      const offer = left.length > 0 && { verb: "Replace", act: () => nameListed(label, left) };
      report(label, { ...step, kept: left.length }, offer, refused.length > 0);
    } finally {
      update({ unsent: state.unsent.filter((each) => each !== unsent) });
    }
  });
}

/** Events that have been named elsewhere are `refused`, each with the name that it has now. */
async function send(names) {
  const post = async (sent) => ({ step: await write("POST", "namings", { names: sent }), sent, refused: [] });
  try {
    return await post(names);
  } catch (error) {
    if (![STALE, GONE].includes(error.status)) throw error;
  }
  await reread(names.map(({ id }) => id));
  const [free, refused] = [[], []];
  for (const each of names.filter(({ id }) => state.events.get(id))) {
    const present = state.events.get(each.id).taught_label;
    ([null, each.replaces, each.label].includes(present) ? free : refused).push({ ...each, replaces: present });
  }
  return { ...(await post(free)), refused };
}

function nameAll(label, filter, { total, through }) {
  const body = { total, through, ...(label === CONFIRM ? { confirm: true } : { label }) };
  save(`the naming of ${counted(total, "event")}`, async () => {
    const step = await write("POST", "namings", body, filter);
    await rereadOnShow().catch(console.warn);
    report(label, step);
  });
}

function report(label, { revision, changed, kept }, offer, isSurprise) {
  const events = counted(changed, "event");
  let text = `Named ${events} “${String(label)}”.`;
  if (label === CONFIRM) text = `Confirmed ${events}.`;
  if (label === null) text = `Removed the name of ${events}.`;
  if (revision) steps.add({ revision, text });
  const done = changed ? text : "Nothing was changed.";
  if (!isSurprise) return update({ said: { text: done + keptNames(kept), offer } });
  update({ said: { text: done } });
  fail(`Named elsewhere meanwhile:${keptNames(kept)}`, offer);
}

function keptNames(count) {
  if (!count) return "";
  return count === 1 ? " 1 event keeps the name that it has." : ` ${counted(count, "event")} keep the names that they have.`;
}

/** `way` is "undo" or "redo". The device undoes a step with a further step, which can be undone in turn. */
export function takeBack(way) {
  save(`the ${way}`, async () => {
    const step = steps.next(way);
    if (!step) return update({ said: { text: `There is nothing to ${way}.` } });
    const { revision, kept } = await write("POST", "namings/undo", { revision: step.revision }).catch((error) => {
      if (error.status === STALE) steps.move(way, null);
      throw error;
    });
    steps.move(way, revision && { revision, text: step.text });
    await rereadOnShow().catch(console.warn);
    update({ said: { text: `${way === "undo" ? "Undone" : "Redone"}: ${step.text}${keptNames(kept)}` } });
  });
}

export async function erase(id) {
  const question = "Delete this event, with its picture, its name and its count? This cannot be undone.";
  if (!(await agrees(question, "Delete"))) return;
  save("the deletion", async () => {
    await write("DELETE", eventPath(id));
    state.events.set(id, null);
    update({ said: { text: "Deleted 1 event." } });
    if (state.place.event === id) openEvent("");
  });
}

/** A change that fails stays on show whatever is done next, and can be sent again if that may help. */
function save(what, change) {
  update({ said: { text: "Saving…" } });
  inTurn(change).catch(({ message, status }) => {
    const isPassing = !status || status >= 500;
    update({ said: null });
    fail(`Not saved: ${what}. ${message}`, isPassing && { verb: "Try again", act: () => save(what, change) });
  });
}

const fail = (text, offer) => update({ failures: [...state.failures, { text, offer }] });
