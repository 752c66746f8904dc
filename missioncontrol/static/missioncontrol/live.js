// Keeps the page current. The websocket only says when to look; what is shown always comes from the page's own URL.

import { morph } from "./morph.js";

const PAUSE_MS = 400;
const TICK_MS = 5000; // Spend and the reasons for waiting change without an event.

let socket, following, refreshing, wanted;

export async function refresh() {
  wanted = true;
  if (refreshing || document.hidden) return;
  refreshing = true;
  while (wanted) {
    wanted = false;
    const started = performance.now();
    await load().catch(() => showConnection("lost", "Offline"));
    // A slow server is asked less often, so that open pages never take much of it.
    await new Promise((resume) => setTimeout(resume, Math.min(TICK_MS, PAUSE_MS + 4 * (performance.now() - started))));
  }
  refreshing = false;
}

async function load() {
  const address = location.href;
  const response = await fetch(address, { signal: AbortSignal.timeout(30_000) });
  if (response.redirected && new URL(response.url).pathname === "/login") return showConnection("lost", "Signed out");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [shell, fresh] = [document, page].map((root) => root.getElementById("shell"));
  if (!response.ok || !fresh || address !== location.href) return;
  const focused = document.activeElement;
  morph(shell, fresh);
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  document.title = page.title;
  htmx.process(shell);
  if (socket.readyState === WebSocket.OPEN) showConnection("live", "Live");
  followRuns();
  htmx.trigger(document.body, "live:refreshed");
}

function showConnection(state, text) {
  const label = document.getElementById("connection");
  label.dataset.state = state;
  label.textContent = text;
}

function followRuns() {
  const runs = JSON.stringify([...document.querySelectorAll("[data-run]")].map((node) => Number(node.dataset.run)));
  if (runs === following || socket.readyState !== WebSocket.OPEN) return;
  following = runs;
  socket.send(`{"runs": ${runs}}`);
}

function connect(failures) {
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/live`);
  socket.onopen = () => {
    failures = 0;
    following = "[]";
    showConnection("live", "Live");
    followRuns();
    refresh(); // Whatever happened while nobody was listening.
  };
  socket.onmessage = ({ data }) => {
    const hint = JSON.parse(data);
    if (hint.type === "entry") htmx.trigger(document.body, `run-${hint.run}`);
    else refresh();
  };
  socket.onclose = () => {
    showConnection("lost", "Reconnecting");
    setTimeout(connect, Math.min(10_000, 500 * 2 ** failures), failures + 1);
  };
}

if (document.getElementById("shell")) {
  connect(0);
  setInterval(refresh, TICK_MS);
  document.addEventListener("visibilitychange", refresh);
  document.addEventListener("htmx:afterSettle", followRuns);
}
