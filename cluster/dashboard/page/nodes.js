// A lane for each node: who it is on the left, and what became of its expiry events on the right.

import { now } from "./clock.js";
import { byId, h, render } from "./dom.js";
import { explain } from "./explain.js";
import { counted, number, percent, short, span, stopwatch } from "./format.js";
import { OUTCOMES, shape } from "./outcomes.js";

const share = (axis, ms) => (ms - axis.start_ms) / (axis.step_ms * axis.columns);
let nowShown = "";

export function show({ axis, nodes, ends, expiry }) {
  render(byId("legend"), legend(ends));
  render(byId("lanes"), nodes.map((node) => lane(node, axis)));
  render(byId("axis"), h("p", { class: "quiet" }, `${expiry} expiry`), h("div", {}, ticks(axis)));
}

export function tick({ axis }) {
  const place = percent(Math.floor(share(axis, now()) * 400) / 400);
  if (place !== nowShown) byId("nodes").style.setProperty("--now", (nowShown = place));
}

function legend({ counts, unseen }) {
  const items = Object.entries(OUTCOMES)
    .filter(([outcome]) => outcome !== "queued" || counts.queued)
    .map(([outcome, title]) =>
      h("li", { key: outcome, title }, shape(outcome), h("b", {}, number(counts[outcome])), ` ${outcome}`),
    );
  const title = "Expiries that left a node's record before the page could read them";
  return [...items, unseen > 0 && h("li", { title }, h("b", {}, `? ${number(unseen)}`), " unknown")];
}

function lane(node, axis) {
  const episodes = node.episodes.map((each) => episode(each, axis));
  const marks = node.marks.map((each) => mark(each, node, axis));
  return h(
    "div",
    { key: node.name, class: `lane ${node.role}`, "data-node": node.name },
    card(node),
    h("div", { class: "track", style: `--columns: ${axis.columns}` }, episodes, marks),
  );
}

function card(node) {
  const serves = node.primary ? `of ${node.primary}` : `slots ${node.slots}`;
  return h(
    "div",
    { class: "card" },
    h(
      "p",
      { title: `port ${node.port}` },
      h("b", {}, node.name),
      " ",
      h("span", { class: "role" }, node.role),
      h("span", { class: "quiet" }, ` ${serves}`),
    ),
    h("p", {}, facts(node)),
  );
}

function facts({ inside, alive, health, role }) {
  const warning = (text) => h("span", { class: "warning" }, text);
  const judged = health !== "ok" && warning(health);
  if (!inside) return [warning(alive ? "not answering" : "down"), judged];
  const { keys, notify, subscribers, subscriber_count: count } = inside;
  const matters = role === "primary";
  const fact = (text, isAmiss, title) => h("span", { class: isAmiss && matters ? "warning" : "fact", title }, text);
  return [
    judged,
    fact(counted(keys, "key")),
    fact(`flags ${notify || "off"}`, !notify, "notify-keyspace-events"),
    fact(counted(count, "subscriber"), !count, subscribers.map((s) => `${s.name}: ${s.state}`).join("\n")),
  ];
}

function mark({ at_ms: at, outcome, count, key }, node, axis) {
  const column = Math.floor((at - axis.start_ms) / axis.step_ms);
  const title = `${number(count)} ${outcome} on ${node.name} from T+${span(at)}: ${key.label}${count > 1 ? " and others" : ""}`;
  return h(
    "button",
    {
      key: `${outcome} ${axis.start_ms + column * axis.step_ms}`,
      class: `mark ${outcome}`,
      style: `left: ${percent(column / axis.columns)}`,
      tabindex: -1,
      title,
      "aria-label": title,
      onclick: () => explain(key),
    },
    shape(outcome),
    count > 1 && short(count),
  );
}

function episode({ label, from_ms: from, to_ms: to }, axis) {
  const left = percent(share(axis, from));
  const right = to === null ? "var(--now)" : percent(share(axis, to));
  const style = `left: ${left}; width: calc(${right} - ${left})`;
  const title = `${label} at T+${span(from)}`;
  const side = share(axis, from) > 0.75 ? "leftward" : "";
  return h("div", { class: `episode ${side}`, style, title }, h("span", {}, label));
}

function ticks(axis) {
  const labels = [];
  for (let column = 0; column < axis.columns; column += 1) {
    const ms = axis.start_ms + column * axis.step_ms;
    if ((ms / axis.step_ms) % 2 === 0) {
      labels.push(h("span", { style: `left: ${percent(column / axis.columns)}` }, tickLabel(ms, axis)));
    }
  }
  return labels;
}

/** Far from the start, two units would make neighbours read the same. */
function tickLabel(ms, axis) {
  return ms >= 3600000 && axis.step_ms < 3600000 ? stopwatch(ms) : span(ms);
}
