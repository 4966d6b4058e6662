// The Events view: finding events, and selecting them to be named.

import { address, ask, go, place } from "./api.js";
import { byId, copyOf, fillSelect, later, onChoice, percent, press, wallClock, write } from "./elements.js";
import { nameByKey, offerNames, setKnownNames } from "./naming.js";

const PAGE_EVENTS = 60;

const grid = byId("grid");
const events = new Map(); // those on show, by their buttons
let cursor = null;
let request = 0; // so that a slow answer cannot replace a later one

const selected = () => [...events.keys()].filter((button) => button.ariaPressed === "true");

export async function showEvents() {
  const { queue = "", day = "", camera, label } = place();
  press(byId("which"), queue);
  byId("day").value = day;
  await load(false);
  const names = await ask("names").catch(() => null);
  if (!names) return;
  fillSelect(byId("camera"), "All cameras", names.cameras, camera);
  fillSelect(byId("label"), "All labels", names.labels, label);
  setKnownNames(names);
}

function fetchPage(more, limit = PAGE_EVENTS) {
  const { similar, queue, day, camera, label } = place();
  const span = day && { since: day, until: later(day, 24) };
  const common = { limit, suggestions: 1 };
  if (similar) return ask(`events/${encodeURIComponent(similar)}/similar`, common);
  return ask("events", { ...common, ...span, queue, camera, label, cursor: more && cursor });
}

async function load(more) {
  const mine = ++request;
  try {
    const page = await fetchPage(more);
    if (mine !== request) return;
    if (!more) [events.clear(), grid.replaceChildren()];
    grid.append(...page.events.map(newCard));
    byId("more").hidden = !(cursor = page.cursor);
    write(byId("events-note"), note());
  } catch ({ message }) {
    write(byId("events-note"), message);
  }
  selectionChanged();
}

function note() {
  const { similar, queue } = place();
  if (similar) return "The events that look most like the first, nearest first. Select those that show the same, and name them together.";
  if (!events.size) return queue ? "Nothing is waiting to be reviewed." : "There are no such events.";
  return `${queue ? "The device was unsure of these, or had seen nothing like them. " : ""}Select events to confirm or correct them.`;
}

function newCard(event) {
  const card = copyOf("event");
  const button = card.firstElementChild;
  if (event.has_picture) button.querySelector("img").src = address(`events/${event.id}/picture.jpg`);
  button.onclick = ({ shiftKey }) => toggle(button, shiftKey);
  drawCard(button, event);
  return card;
}

function drawCard(button, event) {
  events.set(button, event);
  const { label, taught_label: taught, suggestion, reason, confidence } = event;
  const isSuggested = suggestion && suggestion.label !== label;
  const decided = label ?? reason;
  let remark = label ? `${percent(confidence)} sure` : event.top[0] ? `perhaps ${event.top[0].label}` : "";
  if (isSuggested) remark = `now looks like ${suggestion.label}`;
  if (taught) remark = taught === label ? "✓ confirmed" : `✓ named; was ${decided}`;
  button.dataset.tone = taught ? "good" : isSuggested || !label ? "wary" : "";
  write(button.querySelector(".label"), taught ?? decided);
  write(button.querySelector(".note"), remark);
  write(button.querySelector(".when"), `${wallClock(event.at)} · ${event.camera}`);
}

/** With Shift, everything from the nearest selected event before it. */
function toggle(button, withRange) {
  const buttons = [...events.keys()];
  const [to, state] = [buttons.indexOf(button), button.ariaPressed !== "true"];
  const before = buttons.slice(0, to).findLastIndex((each) => each.ariaPressed === "true");
  for (const each of buttons.slice(withRange && before >= 0 ? before : to, to + 1)) each.ariaPressed = state;
  selectionChanged();
}

function selectAll(state) {
  for (const button of events.keys()) button.ariaPressed = state;
  selectionChanged();
}

function selectionChanged() {
  offerNames(selected().map((button) => events.get(button)), afterNaming);
}

/** Named events stay where they are, so that nothing moves under a finger. */
async function afterNaming(changed) {
  const redraw = (fresh) => {
    const byIds = new Map(fresh.map((event) => [event.id, event]));
    for (const [button, { id }] of events) if (byIds.has(id)) drawCard(button, byIds.get(id));
  };
  const last = selected().at(-1);
  redraw(changed);
  selectAll(false);
  (last?.parentElement.nextElementSibling?.firstElementChild ?? last)?.focus({ preventScroll: true });
  const mine = ++request;
  const page = await fetchPage(false, Math.max(events.size, 1)).catch(() => null); // for new suggestions
  if (page && mine === request) [redraw(page.events), selectionChanged()];
}

function moveFocus(key) {
  const buttons = [...events.keys()];
  const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key];
  const at = buttons.indexOf(document.activeElement);
  buttons[at < 0 ? 0 : at + step]?.focus();
}

addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (byId("events-view").hidden || event.altKey) return;
  if (key === "Escape") return selectAll(false);
  if (target.matches("input, select") || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  if (key === "Enter" && target.matches("a, button") && !events.has(target)) return;
  if (key.startsWith("Arrow")) moveFocus(key);
  else if (key === "a") selectAll(true);
  else if (!nameByKey(key, () => !selected().length && events.has(target) && toggle(target))) return;
  event.preventDefault();
});

const choose = (choices) => go({ ...place(), view: "events", similar: "", ...choices });

onChoice(byId("which"), (queue) => choose({ queue }));
for (const key of ["day", "camera", "label"]) byId(key).onchange = () => choose({ [key]: byId(key).value });
byId("filters").onsubmit = (event) => event.preventDefault();
byId("select-all").onclick = () => selectAll(true);
byId("deselect").onclick = () => selectAll(false);
byId("refresh").onclick = showEvents;
byId("more").onclick = () => load(true);
byId("similar").onclick = () => choose({ similar: events.get(selected()[0]).id });
