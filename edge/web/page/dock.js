// The bar that names the selected events or the open one. Undo has a row of its own, below the
// rest, so that it never moves under a finger.

import { Button, html } from "./controls.js";
import { deselect, list } from "./lists.js";
import { CONFIRM, name, selectedTotal, steps, takeBack, targets } from "./naming.js";
import { numbered } from "./numbers.js";
import { go, openEvent } from "./place.js";
import { focus, state, update } from "./store.js";
import { useMemo } from "./vendor/hooks.js";
import { NOTHING } from "./words.js";

const GUESSES = 3;
const KEYS = "Arrows move · Space selects · O opens · N names · A all · F filters · R refreshes";

export function showSimilar() {
  if (!targets().length) return;
  go({ similar: targets()[0].id });
  scrollTo(0, 0);
  focus();
}

export function cancel() {
  if (state.place.event) openEvent("");
  else deselect();
  focus();
}

export function Dock() {
  const { said, failures } = state;
  return html`<div id="dock" class="card">
    ${failures.map((failure) => html`<${Failure} failure=${failure} />`)}
    <${Names} />
    <div id="outcome" class="tools">
      <bdi id="said" role="status">${said?.text}</bdi>
      ${said?.offer
        ? html`<${Button} class="main" act=${said.offer.act}>${said.offer.verb}<//>`
        : !state.place.event && html`<p class="quiet wide">${KEYS}</p>`}
      <${Button} id="undo" hint="U" off=${!steps.next("undo") && !state.unsent.length} title=${steps.next("undo")?.text}
        act=${() => takeBack("undo")}>Undo<//>
      <${Button} id="redo" hint="Y" off=${!steps.next("redo")} title=${steps.next("redo")?.text}
        act=${() => takeBack("redo")}>Redo<//>
    </div>
  </div>`;
}

function Failure({ failure }) {
  const dismiss = () => update({ failures: state.failures.filter((each) => each !== failure) });
  function accept() {
    dismiss();
    failure.offer.act();
  }
  return html`<div class="alert tools failure" role="alert">
    <bdi>${failure.text}</bdi>
    ${failure.offer && html`<${Button} act=${accept}>${failure.offer.verb}<//>`}
    <${Button} act=${dismiss}>Dismiss<//>
  </div>`;
}

function Names() {
  const [events, total, isOpen] = [targets(), selectedTotal(), Boolean(state.place.event)];
  const isAll = Boolean(list().all) && !isOpen;
  const off = total === 0;
  const labels = isAll ? [state.place.label ?? "each"] : [...new Set(events.map((event) => event.best_label))];
  const confirmed = labels.length > 1 ? "each" : labels[0];
  const isOffered = (label) => label !== confirmed && label !== NOTHING && !numbered().includes(label);
  const guesses = events.length === 1 ? events[0].top.map(({ label }) => label).filter(isOffered).slice(0, GUESSES) : [];
  const choice = (label, hint) => html`<${Button} key=${label} hint=${hint} off=${off} act=${() => name(label)}>${label}<//>`;
  return html`<section id="naming" aria-label="Name the selected events" data-idle=${off}>
    <div class="tools" id="choices">
      ${!isOpen && html`<b id="selected">${total.toLocaleString()} selected</b>`}
      <${Button} id="confirm" class="main" hint="Enter" off=${!confirmed} act=${() => name(CONFIRM)}>Confirm ${confirmed}<//>
      ${numbered().map((label, slot) => label && choice(label, slot + 1))}
      ${guesses.map((label) => choice(label))}
    </div>
    <div class="tools" id="actions">
      <${NameForm} />
      <${Button} hint="X" off=${off} act=${() => name(NOTHING)}>Nothing of interest<//>
      <${Button} off=${!events.some((event) => event.taught_label)} act=${() => name(null)}>Remove name<//>
      <${Button} hint="S" off=${!events.length} act=${showSimilar}>Show similar<//>
      ${!isOpen && html`<${Button} hint="Esc" off=${off} act=${cancel}>Cancel<//>`}
    </div>
  </section>`;
}

function NameForm() {
  const options = useMemo(() => {
    const { taught = [], classes = [], retired = [] } = state.names ?? {};
    const known = [...new Set([...taught, ...classes])].filter((label) => !retired.includes(label));
    return known.map((label) => html`<option key=${label} value=${label} />`);
  }, [state.names]);
  function onSubmit(event) {
    event.preventDefault();
    const label = event.target.elements.label.value.trim();
    if (!selectedTotal()) return update({ said: { text: "Select the events to name first." } });
    event.target.reset();
    if (label) name(label);
  }
  return html`<form class="tools" onSubmit=${onSubmit}>
    <input id="name" name="label" list="known" placeholder="Type a name" aria-label="Type a name" aria-keyshortcuts="N"
      maxlength="200" autocomplete="off" autocapitalize="off" required />
    <datalist id="known">${options}</datalist>
    <button>Name</button>
  </form>`;
}
