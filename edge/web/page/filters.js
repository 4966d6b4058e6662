// The one filter, as the Events and Counts views both show it.

import { Button, Choice, Select, html } from "./controls.js";
import { NO_FILTER, filterOf, go, withLabel } from "./place.js";
import { focus, state } from "./store.js";
import { useState } from "./vendor/hooks.js";
import { DAY_MS, NOTHING, lastDayBefore, later, toMinute } from "./words.js";

const NO_LABEL = " none"; // No label begins with a space.
const QUEUES = [["", "All"], ["1", "To review"]];
const SURENESS = [["", "However sure"], ...[50, 70, 80, 90, 95].map((n) => [`${n / 100}`, `At least ${n}% sure`])];
const GAPS = [["", "Every event"], ...["5min", "30min", "1h"].map((gap) => [gap, `A class once in ${gap}`])];

const listed = (any, values) => [["", any], ...values.map((value) => [value, value])];

export function Filters() {
  const [isOpen, setOpen] = useState(false);
  const { place } = state;
  const { cameras = [], directions = [], labels = [] } = state.names ?? {};
  const used = Object.values(filterOf(place)).filter(Boolean).length;
  const select = (key, name, options) => html`
    <${Select} name=${name} options=${options} chosen=${place[key]} choose=${(value) => go({ [key]: value })} />`;
  const labelOptions = [
    ...listed("All labels", labels.filter((label) => label !== NOTHING).sort((a, b) => a.localeCompare(b))),
    [NO_LABEL, "(no label)"],
    [NOTHING, `(${NOTHING})`],
  ];
  function clear() {
    go(NO_FILTER);
    focus("#filters button");
  }
  return html`<div id="filters" class="tools" role="search" data-open=${isOpen}>
    <${Choice} name="Which events" options=${QUEUES} chosen=${place.queue} choose=${(queue) => go({ queue })} />
    <${Select} name="Label" options=${labelOptions} chosen=${place.unlabelled ? NO_LABEL : place.label}
      choose=${(label) => go(withLabel(label === NO_LABEL ? null : label))} />
    <${Button} class="narrow" aria-expanded=${isOpen} act=${() => setOpen(!isOpen)}>Filters${used > 0 && ` (${used})`}<//>
    <span class="further">
      <${Day} name="From" day=${place.since?.slice(0, 10)} change=${(day) => ({ since: day })} />
      <${Day} name="To" day=${place.until && lastDayBefore(place.until)} change=${(day) => ({ until: day && later(day, DAY_MS) })} />
      ${(cameras.length > 1 || place.camera) && select("camera", "Camera", listed("All cameras", cameras))}
      ${(directions.length > 0 || place.direction) && select("direction", "Direction", listed("Any direction", directions))}
      ${select("min_confidence", "How sure", SURENESS)} ${select("independent", "Repeats", GAPS)}
      ${used > 0 && html`<${Button} act=${clear}>Clear<//>`}
    </span>
  </div>`;
}

/** Typing a year passes through other dates, which Back should not return to. */
function Day({ name, day = "", change }) {
  const onChange = ({ target }) => go(change(target.value), { replace: Boolean(day) });
  return html`<label>${name} <input type="date" aria-label=${name} max="9998-12-30" value=${day} onChange=${onChange} /></label>`;
}

/** Where the filter has no bound, the range is that of the whole history. */
export function range() {
  const { first_day: first, last_day: last } = state.names ?? {};
  return { since: state.place.since ?? first, until: state.place.until ?? (last && later(last, DAY_MS)) };
}

export function rangeInWords() {
  const { since, until } = range();
  if (!since || !until || since >= until) return "";
  if (since.includes("T") || until.includes("T")) return `from ${toMinute(since)} until ${toMinute(until)}`;
  return since === lastDayBefore(until) ? `on ${since}` : `from ${since} to ${lastDayBefore(until)}`;
}
