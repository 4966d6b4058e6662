// The Classes view: renaming, merging and retiring classes, and choosing their number keys.

import { STALE, inTurn, useAnswer, write } from "./api.js";
import { Button, Link, Select, agrees, html, keepColour } from "./controls.js";
import { KEYS, giveNumber, numbered } from "./numbers.js";
import { NO_FILTER, go } from "./place.js";
import { focus, state } from "./store.js";
import { useState } from "./vendor/hooks.js";
import { NOTHING, counted } from "./words.js";

const SHOWN_CLASSES = 100; // A general model has thousands, which the search box finds.
const STATES = { model: "of the model", taught: "taught", retired: "retired", past: "earlier events only" };
const KEY_OPTIONS = Array.from({ length: KEYS }, (_, slot) => [`${slot}`, `Key ${slot + 1}`]);

export function Classes() {
  const { answer, fault } = useAnswer("classes");
  const [search, setSearch] = useState("");
  const [outcome, setOutcome] = useState({});
  const isFound = ({ name }) => name !== NOTHING && name.toLowerCase().includes(search.trim().toLowerCase());
  const found = answer?.classes.filter(isFound) ?? [];
  async function attempt(change) {
    setOutcome({ text: "Saving…" });
    setOutcome(await change().then((text) => ({ text }), ({ message }) => ({ text: `Not saved. ${message}`, tone: "bad" })));
  }
  return html`<main id="classes-view">
    <div class="tools summary">
      <h2 id="summary" tabindex="-1" data-home>${answer ? `Classes: ${found.length.toLocaleString()}` : (fault ?? "Loading…")}</h2>
      <input type="search" aria-label="Find a class" placeholder="Find a class" onInput=${({ target }) => setSearch(target.value)} />
    </div>
    <section class="card">
      <p class="quiet">To merge two classes, give one the other's name. A retired class is no longer decided, and keeps its past counts.</p>
      <ul id="classes">${found.slice(0, SHOWN_CLASSES).map((each) => html`<${Row} key=${each.name} ...${each} attempt=${attempt} />`)}</ul>
      ${found.length > SHOWN_CLASSES && html`<p class="quiet">These are the ${SHOWN_CLASSES} commonest. Search for the others.</p>`}
    </section>
    <p id="said" class="alert pinned" role="status" data-tone=${outcome.tone ?? "good"} hidden=${!outcome.text}>${outcome.text}</p>
  </main>`;
}

function Row({ name, state: kind, events, lessons, attempt }) {
  const [isEdited, setEdited] = useState(false);
  const isRetired = kind === "retired";
  const slot = numbered().indexOf(name);
  function edit(isOn) {
    setEdited(isOn);
    focus(isOn ? `[data-name="${CSS.escape(name)}"] input` : `[data-name="${CSS.escape(name)}"] button`);
  }
  function onSubmit(event) {
    event.preventDefault();
    const typed = event.target.elements.typed.value;
    edit(false);
    attempt(() => rename(name, typed));
  }
  return html`<li class="tools" data-name=${name}>
    <div class="name">
      <bdi class="label">${name}</bdi>
      <p class="quiet">
        <${Link} to=${{ ...NO_FILTER, view: "events", label: name }}>${counted(events, "event")}<//>
        ${` · ${counted(lessons, "lesson")} · ${STATES[kind]}`}
      </p>
    </div>
    ${isEdited
      ? html`<form class="tools" onSubmit=${onSubmit} onKeyDown=${({ key }) => key === "Escape" && edit(false)}>
          <input name="typed" aria-label="New name" defaultValue=${name} maxlength="200" autocapitalize="off" required
            onFocus=${({ target }) => target.select()} />
          <button class="main">Save</button>
          <${Button} act=${() => edit(false)}>Cancel<//>
        </form>`
      : html`<div class="tools">
          ${!isRetired && html`<${Select} name="Number key" options=${slot < 0 ? [["", "No key"], ...KEY_OPTIONS] : KEY_OPTIONS}
            chosen=${slot < 0 ? "" : `${slot}`} choose=${(chosen) => giveNumber(name, Number(chosen))} />`}
          <${Button} act=${() => edit(true)}>Rename<//>
          <${Button} act=${() => attempt(() => setRetired(name, !isRetired))}>${isRetired ? "Restore" : "Retire"}<//>
        </div>`}
  </li>`;
}

const change = (action, body) => inTurn(() => write("POST", `classes/${action}`, body));

async function setRetired(name, isRetired) {
  await change(isRetired ? "retire" : "restore", { name });
  return `“${name}” is ${isRetired ? "retired" : "restored"}.`;
}

async function rename(old, typed) {
  const keys = numbered(); // The list of names may change, and free the key, before the answer comes.
  const done = await change("rename", { old, new: typed, merge: false }).catch(async (error) => {
    if (error.status !== STALE) throw error;
    const question = `${error.message} Merge “${old}” into it, with its events and lessons? This cannot be undone.`;
    return (await agrees(question, "Merge")) && change("rename", { old, new: typed });
  });
  if (!done) return "Nothing was changed.";
  if (keys.includes(old) && !keys.includes(done.new)) giveNumber(done.new, keys.indexOf(old));
  if (!done.merged) keepColour(old, done.new);
  if (state.place.label === old) go({ label: done.new }, { replace: true });
  return `“${old}” is ${done.merged ? "merged into" : "now called"} “${done.new}”.`;
}
