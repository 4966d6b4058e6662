// What the tracker has learnt of one camera: its prior as bars, and as a stacked chart over time.

import { useAnswer } from "./api.js";
import { Bars, Choice, Legend, colourOf, html } from "./controls.js";
import { useState } from "./vendor/hooks.js";
import { counted, duration, percent } from "./words.js";

const ENOUGH_DECISIONS = 30; // Before these, the estimate is mostly the flat one that it started from.
const LEAST_SHARE = 0.001; // A rarer class has no bar or band to be seen.
const SPANS = [["10m", "10 min"], ["24h", "24 h"], ["30d", "30 days"]];
const TONES = { adapting: "good", "backed off": "wary" };
const MEANINGS = {
  off: "Adaptation is off, so each picture is decided by itself.",
  "warming up": "Not enough seen yet. The device is still learning how common each class is here.",
  adapting: "The device estimates how common each class is here, and close calls go to the commoner one.",
  "backed off": "The picture seems worse than usual, so this estimate counts for less.",
};
const ESTIMATES = {
  "training prior": "The mix that the model was trained on leads, since this site's has not proved better.",
  counts: "The estimate from recent counts leads.",
  "present classes": "The estimate of which classes come here at all leads.",
  solver: "The solver's estimate leads. It allows for the model's usual mistakes.",
};

export function Prior({ camera }) {
  const { state, memory, trust, decisions, estimate } = camera.tracker;
  const shown = state !== "off" && decisions < ENOUGH_DECISIONS ? "warming up" : state;
  const isKnown = shown in TONES;
  const seen = camera.prior.filter(({ share }) => share >= LEAST_SHARE);
  const rows = seen.map(({ label, share }) => ({ label, size: share, figure: percent(share) }));
  return html`<section id="prior" class="card">
    <h2>What usually comes here <span id="state" class="pill" data-tone=${TONES[shown]}>${shown}</span></h2>
    <p id="meaning" class="quiet">
      ${MEANINGS[shown]}${isKnown && ` It rests on about the last ${counted(Math.round(memory), "event")}.`}
    </p>
    ${isKnown && html`
      <${Bars} id="bars" rows=${rows} />
      <p id="estimate" class="quiet">
        The estimate is applied at <b id="trust">${percent(trust)}</b> of its full strength.
        ${" "}${ESTIMATES[estimate] ?? `The method “${estimate}” leads.`}
      </p>
      <${OverTime} camera=${camera.name} />`}
  </section>`;
}

function OverTime({ camera }) {
  const [span, setSpan] = useState(SPANS[0][0]);
  const { ages_s: ages = [0], classes = [] } = useAnswer("history", { camera, span }).answer ?? {};
  const seen = classes.filter(({ shares }) => Math.max(...shares) >= LEAST_SHARE);
  const stack = seen.sort((a, b) => a.index - b.index); // Bands keep their order as ranks change.
  const levels = [ages.map(() => 0)];
  for (const { shares } of stack) levels.push(levels.at(-1).map((below, at) => below + shares[at]));
  const ceiling = Math.min(1, Math.ceil(10 * Math.max(...levels.at(-1))) / 10) || 1;
  const edge = (level) => level.map((y, at) => `${1 - ages[at] / (ages[0] || 1)},${1 - y / ceiling}`);
  return html`
    <h2>Over time <${Choice} name="Span" options=${SPANS} chosen=${span} choose=${setSpan} /></h2>
    <div class="chart">
      <div class="scale quiet"><span>${percent(ceiling)}</span><span>0</span></div>
      <svg id="chart" viewBox="0 0 1 1" preserveAspectRatio="none" role="img" aria-label="The likeliest classes' shares over time">
        ${stack.map(({ label }, at) => html`
          <polygon points=${[...edge(levels[at + 1]), ...edge(levels[at]).reverse()].join(" ")} style=${{ fill: colourOf(label) }} />`)}
      </svg>
      <div class="times quiet"><span>${duration(ages[0])} ago</span><span>now</span></div>
    </div>
    <${Legend} id="legend" labels=${stack.map(({ label }) => label)} />`;
}
