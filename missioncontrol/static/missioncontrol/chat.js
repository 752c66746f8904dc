// Shows turns as they stream, until the page's own refresh brings their stored replies, and minds the scrolling.

import "./composer.js";
import { refresh } from "./live.js";

const byId = (id) => document.getElementById(id);
const copyOf = (id) => byId(id).content.firstElementChild.cloneNode(true);
const [log, scroller, turnList, echoes, toEnd] = ["log", "scroller", "turns", "echoes", "to-end"].map(byId);
const STREAMS = { token: "streamed lines", reasoning: "muted lines reasoning" };
const CLOSING_NOTE = /^Turn \w+\.$/; // The stored reply says it better.
const turns = new Map();

function makeBubble(name, avatarClass) {
  const bubble = copyOf("blank-bubble");
  bubble.querySelector("strong").textContent = name;
  Object.assign(bubble.querySelector(".avatar"), { textContent: [...name][0].toUpperCase(), className: avatarClass });
  return bubble;
}

function paragraph(className, textContent = "") {
  return Object.assign(document.createElement("p"), { className, textContent });
}

function begin({ turn, agent, name, reply_to }) {
  const bubble = makeBubble(name, document.querySelector(`[data-agent="${agent}"] .avatar`)?.className ?? "avatar");
  turns.set(turn, { bubble, name, asked: reply_to, steps: bubble.querySelector(".transcript") });
  turnList.append(bubble);
  settle();
}

function stream({ steps }, { type, text }) {
  if (steps.lastChild?.className !== STREAMS[type]) steps.append(paragraph(STREAMS[type]));
  steps.lastChild.append(steps.lastChild.hasChildNodes() ? text : text.trimStart());
}

function showTool({ steps }, { type, tool, text, failed }) {
  const step = copyOf(`blank-${type}`);
  step.classList.toggle("bad", failed);
  step.querySelector("strong")?.append(tool);
  step.querySelector(".clip").textContent = text.slice(0, 200) || "No output";
  step.querySelector("pre").textContent = text;
  steps.append(step);
}

function hear(event) {
  const turn = turns.get(event.turn);
  if (event.type === "turn") begin(event);
  else if (event.type === "changed") refresh();
  else if (!turn) return;
  else if (event.type in STREAMS) stream(turn, event);
  else if (event.type.startsWith("tool_")) showTool(turn, event);
  else if (event.type === "note" && !CLOSING_NOTE.test(event.text)) turn.steps.append(paragraph("muted", event.text));
  else if (event.type === "done" || event.type === "error") {
    turn.reply = event.message ?? 0;
    byId("spoken").textContent = `${turn.name}: ${event.detail ?? event.text}`;
    settle();
    refresh();
  }
}

// Takes away what the stored messages now show.
function settle() {
  for (const [id, turn] of turns) {
    turn.bubble.hidden = "filtered" in log.dataset && !byId(`message-${turn.asked}`);
    const stored = log.querySelector(`[data-turn="${id}"]`) || turn.reply <= Number(log.dataset.latest);
    if (stored || (turn.bubble.hidden && "reply" in turn)) {
      turn.bubble.remove();
      turns.delete(id);
    }
  }
  for (const echo of [...echoes.children]) if (log.querySelector(`[data-sent="${echo.dataset.echo}"]`)) echo.remove();
}

// A new connection replays the turns under way from their start, and the refresh brings those that have ended.
function connect(failures) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/conversations/${log.dataset.conversation}`);
  socket.onopen = () => {
    failures = 0;
    turns.clear();
    turnList.replaceChildren();
    refresh();
  };
  socket.onmessage = ({ data }) => hear(JSON.parse(data));
  socket.onclose = () => setTimeout(connect, Math.min(10_000, 500 * 2 ** failures), failures + 1);
}

// The view follows the end until the reader scrolls up, and again once they are back.
let following = true;
let lastTop = 0;
let fromEnd = 0;

function follow(wanted) {
  following = wanted;
  toEnd.hidden = wanted;
  if (wanted) scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
}

scroller.addEventListener("scroll", () => {
  const gap = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
  if (gap < 4) follow(true);
  else follow(following && scroller.scrollTop >= lastTop);
});
toEnd.addEventListener("click", () => follow(true));
const sizes = new ResizeObserver(() => following && follow(true));
for (const element of [log, scroller]) sizes.observe(element);

log.addEventListener("htmx:beforeRequest", ({ target }) => {
  if (!target.matches(".more")) return;
  const address = new URL(location);
  address.searchParams.set("since", log.dataset.first);
  history.replaceState(null, "", address);
});
log.addEventListener("htmx:beforeSwap", ({ target }) => {
  if (target.matches(".more")) fromEnd = scroller.scrollHeight - scroller.scrollTop;
});
log.addEventListener("htmx:afterSwap", () => {
  if (fromEnd) scroller.scrollTop = scroller.scrollHeight - fromEnd;
  fromEnd = 0;
});

document.addEventListener("chat:sent", ({ detail: { key, text } }) => {
  const echo = makeBubble("You", "avatar you");
  echo.dataset.echo = key;
  echo.querySelector(".transcript").append(paragraph("streamed lines", text));
  if (!("filtered" in log.dataset)) echoes.append(echo);
  settle();
  follow(true);
});
document.body.addEventListener("live:refreshed", settle);

follow(true);
connect(0);
