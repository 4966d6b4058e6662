// The parts that several views use. Whatever is put into `html` stays text, so a label cannot be markup.

import { go, hrefOf } from "./place.js";
import { focus, remembered, state, update } from "./store.js";
import { useLayoutEffect, useRef } from "./vendor/hooks.js";
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export const html = htm.bind(h);

/**
 * A button that is off keeps its place and the focus. The second tap of a double tap is ignored,
 * since the first may have put another button, or another event, under the finger.
 */
export function Button({ act, off = false, repeats = false, hint, children, ...attributes }) {
  const onClick = ({ detail: taps }) => !off && (repeats || taps < 2) && act();
  return html`<button type="button" aria-disabled=${off} aria-keyshortcuts=${hint} onClick=${onClick} ...${attributes}>
    ${hint && html`<kbd aria-hidden="true">${hint}</kbd>`}${children}
  </button>`;
}

/** A link to the present place, with the changes in `to`. */
export function Link({ to, children, ...attributes }) {
  function onClick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(to);
    scrollTo(0, 0);
  }
  return html`<a href=${hrefOf(to)} onClick=${onClick} ...${attributes}>${children}</a>`;
}

/** `options` are pairs of a value and its text. */
export function Choice({ name, options, chosen = "", choose, ...attributes }) {
  return html`<span class="choice" role="group" aria-label=${name} ...${attributes}>
    ${options.map(([value, text]) => html`
      <button key=${value} type="button" aria-pressed=${value === chosen} onClick=${() => choose(value)}>${text}</button>`)}
  </span>`;
}

/** A value that only the address holds is listed too. */
export function Select({ name, options, chosen = "", choose, ...attributes }) {
  const all = options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
  const onChange = ({ target }) => choose(target.value);
  return html`<select aria-label=${name} value=${chosen} onChange=${onChange} ...${attributes}>
    ${all.map(([value, text]) => html`<option key=${value} value=${value}>${text}</option>`)}
  </select>`;
}

/** Each row has a `label`, a `size`, a `figure` and perhaps a link `to`. The first is the largest. */
export function Bars({ rows, ...attributes }) {
  return html`<div class="bars" ...${attributes}>
    ${rows.map(({ label, size, figure, to }) => html`
      <div class="bar">
        <bdi>${to ? html`<${Link} to=${to}>${label}<//>` : label}</bdi>
        <span class="track"><span style=${{ width: `${(100 * size) / rows[0].size}%`, background: colourOf(label) }} /></span>
        <b>${figure}</b>
      </div>`)}
  </div>`;
}

export const Swatch = ({ colour }) => html`<i class="swatch" style=${{ background: colour }} />`;

export function Legend({ labels, hasOthers, ...attributes }) {
  return html`<ul class="legend" ...${attributes}>
    ${labels.map((label) => html`<li><${Swatch} colour=${colourOf(label)} /><bdi>${label}</bdi></li>`)}
    ${hasOthers && html`<li><${Swatch} colour=${OTHERS_COLOUR} />all others</li>`}
  </ul>`;
}

const PALETTE = ["#2a9d8f", "#e9a13b", "#4c86d9", "#e0664f", "#9570d1", "#85b340", "#dc77ac", "#4fb9d6"];
const GOLDEN_ANGLE = 137.5; // Each further hue falls in a wide gap between those before it.
export const OTHERS_COLOUR = "var(--line-strong)";
const coloured = remembered("localStorage", "edge.colours", []);

/** A class keeps the colour that it was first drawn in, in every view and after a reload. */
export function colourOf(label) {
  if (label === "no label") return "var(--quiet)";
  if (!coloured.get().includes(label)) coloured.set([...coloured.get(), label]);
  const turn = coloured.get().indexOf(label);
  return PALETTE[turn] ?? `hsl(${turn * GOLDEN_ANGLE} 50% ${turn % 2 ? 36 : 68}%)`;
}

export function keepColour(oldName, newName) {
  coloured.set(coloured.get().map((label) => (label === oldName ? newName : label)));
}

/** Asks before a change that has no undo, and resolves to whether the person agreed. */
export function agrees(text, verb) {
  return new Promise((answer) => update({ question: { text, verb, answer } }));
}

export function Question() {
  const dialog = useRef();
  const { text, verb, answer } = state.question;
  useLayoutEffect(() => dialog.current.showModal(), []);
  function onClose() {
    answer(dialog.current.returnValue === "yes");
    update({ question: null });
    if (document.activeElement === document.body) focus();
  }
  const close = (value) => () => dialog.current.close(value);
  return html`<dialog ref=${dialog} class="card" aria-labelledby="question" onClose=${onClose}>
    <p id="question">${text}</p>
    <p class="tools"><${Button} act=${close("no")}>Cancel<//><${Button} class="danger" act=${close("yes")}>${verb}<//></p>
  </dialog>`;
}
