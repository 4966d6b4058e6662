// The Counts view: events by period and by class.

import { ask, go, place } from "./api.js";
import { PALETTE, byId, counted, drawLegend, fillSelect, later, make, onChoice, percent, press, wallClock, write } from "./elements.js";

const PERIODS = { hour: { hours: 1, shown: 48 }, day: { hours: 24, shown: 31 }, week: { hours: 168, shown: 53 } };
const OTHERS = { label: "all others", colour: "var(--quiet)" };

let request = 0; // so that a slow answer cannot replace a later one

export async function showCounts() {
  const mine = ++request;
  const { camera, label, day } = place();
  const by = Object.hasOwn(PERIODS, place().by) ? place().by : "day";
  press(byId("periods"), by);
  try {
    const [names, { events }] = await Promise.all([ask("names"), ask("events", { camera, limit: 1 })]);
    const lastDay = day ?? (events[0]?.at ?? new Date().toISOString()).slice(0, 10); // a card may be old
    const toEnd = by === "week" ? ((7 - new Date(lastDay).getUTCDay()) % 7) + 1 : 1;
    const since = later(lastDay, 24 * toEnd - PERIODS[by].hours * PERIODS[by].shown);
    const counts = await ask("counts", { by, camera, label, since, until: later(lastDay, 24) });
    if (mine !== request) return;
    byId("last-day").value = lastDay;
    fillSelect(byId("counted-camera"), "All cameras", names.cameras, camera);
    fillSelect(byId("counted-label"), "All labels", names.labels, label);
    drawChart(counts);
    drawTotals(counts);
  } catch ({ message }) {
    write(byId("counts-title"), message);
  }
}

/** From the first period that has an event to the last, so that no unwatched time is drawn. */
function periodsOf({ by, counts }) {
  const periods = new Map();
  const last = counts.at(-1)?.period;
  for (let at = counts[0]?.period; at <= last; at = later(at, PERIODS[by].hours).slice(0, last.length)) periods.set(at, []);
  for (const row of counts) periods.get(row.period).push(row);
  return periods;
}

const total = (rows) => rows.reduce((sum, { count }) => sum + count, 0);
const nameOf = ({ label }) => label ?? "no label";
const described = (rows) => rows.toSorted((a, b) => b.count - a.count).map((row) => `${nameOf(row)} ${row.count}`).join(" · ");

function drawChart(counts) {
  const periods = [...periodsOf(counts)];
  const keys = counts.labels.slice(0, PALETTE.length).map((row, at) => ({ label: nameOf(row), colour: PALETTE[at] }));
  if (counts.labels.length > keys.length) keys.push(OTHERS);
  const keyOf = (row) => keys.find(({ label }) => label === nameOf(row)) ?? OTHERS;
  const most = Math.max(1, ...periods.map(([, rows]) => total(rows)));
  byId("columns").replaceChildren(...periods.map(([period, rows]) => {
    const column = Object.assign(make("div"), { title: `${wallClock(period)}: ${described(rows) || "none"}` });
    for (const key of keys) {
      const height = `${(100 * total(rows.filter((row) => keyOf(row) === key))) / most}%`;
      Object.assign(column.appendChild(make("span")).style, { height, background: key.colour });
    }
    return column;
  }));
  drawLegend(byId("counts-legend"), keys);
  write(byId("counts-title"), periods.length ? `${counted(total(counts.labels), "event")}, by ${counts.by}` : "There are no such events.");
  write(byId("most"), most.toLocaleString());
  write(byId("first-period"), wallClock(periods[0]?.[0]));
  write(byId("last-period"), periods.length > 1 ? wallClock(periods.at(-1)[0]) : "");
  const rows = periods.map(([period, rows]) => tableRow(wallClock(period), total(rows).toLocaleString(), described(rows)));
  byId("period-rows").replaceChildren(...rows.reverse());
}

function drawTotals({ labels, named, agreed }) {
  byId("totals").replaceChildren(...labels.map((row) => {
    const query = new URLSearchParams(row.label ? { view: "events", label: row.label } : { view: "events", queue: 1 });
    const link = Object.assign(make("a", nameOf(row)), { href: `#${query}` });
    return tableRow(link, row.count.toLocaleString(), wallClock(row.first), wallClock(row.last));
  }));
  write(byId("agreement"), named
    ? `Of the ${counted(named, "event")} that you named, the device had ${agreed.toLocaleString()} right (${percent(agreed / named)}). If you mostly name its mistakes, it is right more often than this.`
    : "Name some events, and this will say how often the device had them right.");
}

function tableRow(...cells) {
  const row = make("tr");
  for (const cell of cells) row.appendChild(make("td")).append(cell);
  return row;
}

const choose = (choices) => go({ ...place(), view: "counts", ...choices });

onChoice(byId("periods"), (by) => choose({ by }));
byId("last-day").onchange = ({ target }) => choose({ day: target.value });
for (const key of ["camera", "label"]) byId(`counted-${key}`).onchange = ({ target }) => choose({ [key]: target.value });
