// The Counts view. Every figure and every bar is a link to exactly the events that it counts.

import { address, useAnswer } from "./api.js";
import { Button, Choice, Legend, Link, OTHERS_COLOUR, Swatch, colourOf, html } from "./controls.js";
import { Filters, range, rangeInWords } from "./filters.js";
import { filterOf, go, withLabel } from "./place.js";
import { state } from "./store.js";
import { useMemo, useState } from "./vendor/hooks.js";
import { DAY_MS, HOUR_MS, NOTHING, clockMs, counted, later, nameOf, percent, sum, toMinute } from "./words.js";

const PERIOD_MS = { hour: HOUR_MS, day: DAY_MS, week: 7 * DAY_MS };
const GROUPINGS = [...Object.keys(PERIOD_MS), "camera"];
const READABLE_COLUMNS = 120; // The finest period that gives no more than these is the default.
const MAX_COLUMNS = 1500; // More would be thinner than a pixel.
const MARKED_COLUMNS = 4; // A phone has room for this many dates.
const DRAWN_CLASSES = 8; // The eye tells about this many colours apart.
const ROWS_A_PAGE = 100;

function grouping() {
  if (GROUPINGS.includes(state.place.by)) return state.place.by;
  const { since, until } = range();
  const lengthMs = since && until ? clockMs(until) - clockMs(since) : 0;
  return Object.keys(PERIOD_MS).find((by) => lengthMs / PERIOD_MS[by] <= READABLE_COLUMNS) ?? "week";
}

/** The place that lists the counted events, narrowed by any of these changes. */
const eventsOf = (...changes) => Object.assign({ view: "events", counted: 1 }, ...changes);

export function Counts() {
  const query = { ...filterOf(state.place), by: grouping() };
  const { answer, fault } = useAnswer("counts", query);
  const groupings = GROUPINGS.filter((by) => by !== "camera" || query.by === by || state.names?.cameras.length > 1);
  const figures = useMemo(() => answer?.total > 0 && html`<${Figures} counts=${answer} />`, [answer, state.place]);
  const total = answer?.total
    ? html`<${Link} to=${eventsOf()}>${counted(answer.total, "event")}<//> ${rangeInWords()}`
    : "There are no such events.";
  return html`<main id="counts-view">
    <${Filters} />
    <div class="tools summary">
      <h2 id="summary" tabindex="-1" data-home>${answer ? total : (fault ?? "Counting…")}</h2>
      <${Choice} name="Grouping" options=${groupings.map((by) => [by, `By ${by}`])} chosen=${query.by} choose=${(by) => go({ by })} />
      <a class="button" href=${address("counts.csv", query)} download="">Download CSV</a>
    </div>
    ${answer && fault && html`<p class="alert">These counts are old. ${fault}</p>`}
    ${figures}
  </main>`;
}

function Figures({ counts }) {
  const groups = groupsOf(counts);
  const { named, agreed, pruned } = counts;
  return html`
    <section class="card">
      ${groups.length > MAX_COLUMNS
        ? html`<p class="quiet">That is too many bars to draw. Choose fewer days, or a longer period.</p>`
        : html`<${Chart} groups=${groups} labels=${counts.labels} by=${counts.by} />`}
      <${GroupTable} groups=${groups} by=${counts.by} />
    </section>
    <section class="card">
      <h2>Each class</h2>
      <p id="agreement" class="quiet">
        ${named
          ? `Of the ${counted(named, "event")} that you named, the device's first decision was right for ${agreed.toLocaleString()} (${percent(agreed / named)}). `
            + "That leaves out its later suggestions, and understates it if you mostly name its mistakes."
          : "Name some events, and this will say how often the device had them right."}
        ${state.names?.labels.includes(NOTHING) && !state.place.label && ` What is “${NOTHING}” is not counted.`}
        ${pruned > 0 && ` Of the counted events, ${pruned.toLocaleString()} have made room for newer ones and cannot be opened.`}
      </p>
      <${ClassTable} labels=${counts.labels} />
    </section>`;
}

/** The periods or cameras that have events, in order, each with the part of the filter that picks it. */
function groupsOf({ by, counts }) {
  const groups = new Map();
  for (const row of counts) {
    const key = row.period ?? row.camera;
    if (!groups.has(key)) groups.set(key, { key, rows: [], total: 0, ...describeGroup(key, by) });
    groups.get(key).rows.push(row);
    groups.get(key).total += row.count;
  }
  return [...groups.values()];
}

function describeGroup(key, by) {
  if (by === "camera") return { title: key, within: { camera: key } };
  const [start, end] = [later(key, 0), later(key, PERIOD_MS[by])];
  const { since = start, until = end } = state.place; // The filter may hold only a part of the period.
  return { title: toMinute(key), within: { since: since > start ? since : start, until: until < end ? until : end } };
}

function Chart({ groups, labels, by }) {
  const drawn = labels.slice(0, DRAWN_CLASSES).map(({ label }) => label);
  const slot = (at) => (by === "camera" ? at : (clockMs(groups[at].key) - clockMs(groups[0].key)) / PERIOD_MS[by]);
  const slots = slot(groups.length - 1) + 1;
  const most = Math.max(...groups.map(({ total }) => total));
  const share = (part, whole) => `${(100 * part) / whole}%`;
  function column({ key, title, rows, total, within }, at) {
    const own = drawn.flatMap((label) => rows.filter((row) => row.label === label));
    const others = total - sum(own.map(({ count }) => count));
    const part = (to, text, style) => html`<${Link} tabindex="-1" to=${to} title=${`${title}: ${text}`} style=${style} />`;
    const whole = (style) => part(eventsOf(within), counted(total, "event"), style);
    return html`<div key=${key} style=${{ left: share(slot(at) + 0.5, slots), width: share(0.9, slots) }}>
      ${own.map(({ label, count }) => part(eventsOf(within, withLabel(label)), `${nameOf(label)} ${count}`,
        { height: share(count, most), background: colourOf(nameOf(label)) }))}
      ${others > 0 && whole({ height: share(others, most), background: OTHERS_COLOUR })}
      ${whole({ flex: "1" })}
    </div>`;
  }
  const marksEach = by === "camera" || (slots === groups.length && slots <= MARKED_COLUMNS);
  const marks = marksEach ? groups : [groups[0], groups.at(-1)];
  return html`
    <div class="chart">
      <div class="scale quiet"><span>${most.toLocaleString()}</span><span>0</span></div>
      <div id="columns" aria-hidden="true">${groups.map(column)}</div>
      <div class="times quiet ${marksEach ? "each" : ""}">${marks.map(({ title }) => html`<bdi>${title}</bdi>`)}</div>
    </div>
    <${Legend} labels=${drawn.map(nameOf)} hasOthers=${labels.length > drawn.length} />`;
}

function GroupTable({ groups, by }) {
  const [count, setCount] = useState(0);
  const ordered = by === "camera" ? groups : groups.toReversed();
  return html`<details onToggle=${({ target }) => setCount(target.open ? ROWS_A_PAGE : 0)}>
    <summary>The figures for each ${by}</summary>
    <table><tbody id="groups">
      ${ordered.slice(0, count).map(({ key, title, rows, total, within }) => html`<tr key=${key}>
        <td><bdi>${title}</bdi></td>
        <td><${Link} to=${eventsOf(within)}>${total.toLocaleString()}<//></td>
        <td class="links">${rows.toSorted((a, b) => b.count - a.count).map(({ label, count }) => html`
          <${Link} to=${eventsOf(within, withLabel(label))}>${nameOf(label)} ${count.toLocaleString()}<//>`)}</td>
      </tr>`)}
    </tbody></table>
    ${count < groups.length && html`<${Button} act=${() => setCount(count + ROWS_A_PAGE)}>Show more<//>`}
  </details>`;
}

function ClassTable({ labels }) {
  const ways = ["left", "right", "up", "down"].filter((way) => labels.some(({ directions }) => directions?.[way]));
  return html`<div class="scrolls"><table>
    <thead><tr>${["Label", "Count", ...ways.map((way) => `Going ${way}`), "First seen", "Last seen"].map((text) => html`<th>${text}</th>`)}</tr></thead>
    <tbody id="totals">
      ${labels.map(({ label, count, directions, first, last }) => {
        const link = (text, direction = state.place.direction) =>
          html`<${Link} to=${eventsOf(withLabel(label), { direction })}>${text}<//>`;
        return html`<tr key=${nameOf(label)}>
          <td class="name"><${Swatch} colour=${colourOf(nameOf(label))} />${link(nameOf(label))}</td>
          <td>${link(count.toLocaleString())}</td>
          ${ways.map((way) => html`<td>${directions?.[way] ? link(directions[way].toLocaleString(), way) : 0}</td>`)}
          <td>${toMinute(first)}</td>
          <td>${toMinute(last)}</td>
        </tr>`;
      })}
    </tbody>
  </table></div>`;
}
