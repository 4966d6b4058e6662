// The bar that names the selected events, and undoes that.

import { ask } from "./api.js";
import { byId, counted, make, write } from "./elements.js";

const NOTHING = "nothing of interest";
const CHOICES = 6;
const KEYS = { Enter: "confirm", x: "nothing", Delete: "unname", s: "similar" };

let [selection, onNamed] = [[], null];
let recent = []; // the labels that have been taught, the latest first
let working = Promise.resolve(); // names are sent in the order in which they were given
const undoable = []; // each step is the events' ids with the names that they had before

const likeliest = (event) => event.taught_label ?? event.suggestion?.label ?? event.label ?? event.top[0]?.label;

export function setKnownNames({ taught, classes }) {
  recent = [...new Set([...recent, ...taught])];
  byId("known").replaceChildren(...[...new Set([...taught, ...classes])].map((label) => new Option("", label)));
}

export function offerNames(events, then) {
  [selection, onNamed] = [events, then];
  byId("naming").hidden = !events.length;
  if (!events.length) return;
  const likely = new Set(events.map(likeliest));
  const only = likely.size === 1 ? [...likely][0] : null;
  const guesses = events[0].top.map(({ label }) => label);
  const others = [...new Set([...recent.slice(0, CHOICES / 2), ...likely, ...guesses, ...recent])];
  const offered = others.filter((label) => label && label !== only && label !== NOTHING).slice(0, CHOICES);
  write(byId("selected"), counted(events.length, "event"));
  write(byId("confirm"), only ? `Confirm ${only}` : "Confirm each");
  byId("confirm").hidden = likely.has(undefined);
  byId("unname").hidden = !events.some((event) => event.taught_label);
  byId("choices").replaceChildren(...offered.map((label) => Object.assign(make("button", label), { onclick: () => name(() => label) })));
}

/** Whether the key is one of ours. With nothing selected, it acts on the event that has the focus. */
export function nameByKey(key, selectFocused) {
  if (key === "u" || key === "z") byId("undo").click();
  else if (key in KEYS || /^[n1-6]$/.test(key)) {
    selectFocused();
    const button = key in KEYS ? byId(KEYS[key]) : byId("choices").children[key - 1];
    if (key === "n") byId("name").focus();
    else if (selection.length && !button?.hidden) button?.click();
  } else return false;
  return true;
}

function name(labelOf) {
  const steps = selection.map((event) => ({ id: event.id, label: labelOf(event), before: event.taught_label }));
  working = working.then(async () => {
    const { changed, fault } = await send(steps);
    if (changed.length) undoable.push(steps.slice(0, changed.length).map(({ id, before }) => ({ id, label: before })));
    const labels = new Set(changed.map((event) => event.taught_label));
    const [label] = labels;
    if (labels.size === 1 && label) recent = [...new Set([label, ...recent])];
    const what = counted(changed.length, "event");
    say(fault ?? (labels.size > 1 ? `Confirmed ${what}.` : label ? `Named ${what} “${label}”.` : `Removed the name of ${what}.`));
    if (changed.length) onNamed(changed);
  });
}

async function send(steps) {
  const changed = [];
  try {
    for (const { id, label } of steps) {
      changed.push(await (label ? ask(`events/${id}/label`, {}, "PUT", { label }) : ask(`events/${id}/label`, {}, "DELETE")));
    }
  } catch ({ message }) {
    return { changed, fault: `${counted(steps.length - changed.length, "event")} not changed. ${message}` };
  }
  return { changed };
}

function say(text) {
  write(byId("done").firstElementChild, text);
  byId("done").hidden = false;
  byId("undo").hidden = !undoable.length;
}

byId("undo").onclick = () => {
  working = working.then(async () => {
    if (!undoable.length) return;
    const { changed, fault } = await send(undoable.at(-1));
    if (!fault) undoable.pop();
    say(fault ?? `Undone for ${counted(changed.length, "event")}.`);
    onNamed(changed);
  });
};
byId("confirm").onclick = () => name(likeliest);
byId("nothing").onclick = () => name(() => NOTHING);
byId("unname").onclick = () => name(() => null);
byId("name-form").onsubmit = (event) => {
  event.preventDefault();
  const label = byId("name").value;
  byId("name").value = "";
  name(() => label);
};
