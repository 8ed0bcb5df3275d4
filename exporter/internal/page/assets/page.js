"use strict";
// The page works without this script, which only fetches it again and patches what has changed.

const answerTimeoutMs = 10000;
const typingPauseMs = 150;
const live = document.getElementById("live");
const outage = document.getElementById("outage");
const pause = document.getElementById("pause");
let paused = false;
let timer, request;

// patch keeps the nodes that stay, and with them focus, selection, scroll and open details.
// An element with data-own holds the viewer's state, and is left alone.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-own")) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const {name, value} of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }

  const keyOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = new Map();
  for (const node of old.childNodes) {
    if (!spare.has(keyOf(node))) spare.set(keyOf(node), []);
    spare.get(keyOf(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [spare.get(keyOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();

  // Moving a node costs it its scroll anchor and its selection, so text is moved round the elements.
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept?.nodeType === Node.ELEMENT_NODE) {
      while (next && next.nodeType !== Node.ELEMENT_NODE) {
        const text = next;
        next = next.nextSibling;
        text.remove();
      }
    }
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
    if (kept) patch(kept, node);
  }
}

// A daemon that has just started may lack rows that it had. So the viewer's place is kept by id
// until they are back, or until the viewer goes elsewhere.
const openIds = new Set();
let place;

const controlsIn = (element) => [...element.querySelectorAll("a, summary, input")];

function notePlace() {
  const isInView = (element) => element.getBoundingClientRect().bottom > 0 && element.getBoundingClientRect().top < innerHeight;
  const row = scrollY > 0 ? [...live.querySelectorAll("li[id], tbody[id], .lane")].find(isInView) : undefined;
  const focused = document.activeElement;
  const holder = live.contains(focused) ? focused.parentElement.closest("[id]") : undefined;
  return {
    row: row && {id: row.id, top: row.getBoundingClientRect().top},
    focus: holder && {element: focused, holderId: holder.id, index: controlsIn(holder).indexOf(focused)},
  };
}

// returnTo tells whether all of the place was there.
function returnTo({row, focus}) {
  const holder = focus && document.getElementById(focus.holderId);
  const control = focus?.element.isConnected ? focus.element : holder && controlsIn(holder)[focus.index];
  control?.focus({preventScroll: true});
  const drift = () => document.getElementById(row.id)?.getBoundingClientRect().top - row.top;
  if (row && Math.abs(drift()) >= 1) scrollBy(0, drift());
  return (!focus || Boolean(control)) && (!row || Math.abs(drift()) < 1);
}

function show(fresh) {
  for (const {id, open} of live.querySelectorAll("details")) {
    if (open) openIds.add(id);
    else openIds.delete(id);
  }
  place ??= notePlace();
  patch(live, fresh);
  for (const details of live.querySelectorAll("details")) details.open = openIds.has(details.id);
  if (returnTo(place)) place = undefined;
}

for (const type of ["wheel", "pointerdown", "keydown"]) {
  document.addEventListener(type, () => (place = undefined), {passive: true});
}

function warn(text, title) {
  const shown = live.dataset.at ? ` What follows is from ${live.dataset.at}.` : "";
  if (outage.textContent !== text + shown) outage.textContent = text + shown;
  outage.className = title === "Paused" ? "paused" : "";
  outage.hidden = false;
  document.title = `${title} · retaind`;
}

async function fetchPage(signal) {
  // location.href could hold a password, which fetch refuses.
  const response = await fetch(location.origin + location.pathname + location.search, {signal, cache: "no-store"});
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("live")) throw new RangeError(`something else answers, with status ${response.status}`);
  return page;
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const mine = (request = new AbortController());
  timer = setTimeout(() => mine.abort(), answerTimeoutMs);
  try {
    const page = await fetchPage(mine.signal);
    if (request !== mine) return;
    const fresh = page.getElementById("live");
    if (live.dataset.at && !fresh.dataset.at) {
      warn("The daemon has restarted, and has not finished its first look.", "Starting");
      return schedule();
    }
    show(fresh);
    document.title = page.title;
    outage.hidden = true;
    if (paused) warn("Paused.", "Paused");
  } catch (error) {
    if (request !== mine) return;
    warn(`The daemon cannot be reached: ${error instanceof RangeError ? error.message : "there is no answer"}.`, "Unreachable");
  }
  schedule();
}

function schedule() {
  clearTimeout(timer);
  if (!paused) timer = setTimeout(refresh, Number(live.dataset.refreshMs));
}

pause.hidden = false;
pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume" : "Pause";
  if (!paused) return refresh();
  request?.abort();
  request = undefined;
  clearTimeout(timer);
  if (outage.hidden) warn("Paused.", "Paused");
});

let typing;
document.addEventListener("input", ({target}) => {
  if (target.id !== "q") return;
  clearTimeout(typing);
  typing = setTimeout(() => {
    const query = new URLSearchParams([...new FormData(target.form)].filter(([, value]) => value));
    history.replaceState(null, "", `?${query}`);
    refresh();
  }, typingPauseMs);
});

document.addEventListener("keydown", (event) => {
  const filter = document.getElementById("q");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.altKey || !filter || event.target.matches("input")) return;
  event.preventDefault();
  filter.focus();
  filter.select();
});

// A hidden tab's timers are slowed, so what it shows on its return may be old.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !paused) refresh();
});

schedule();
