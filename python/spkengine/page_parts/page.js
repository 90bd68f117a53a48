"use strict";

const STEP = 5, LEAST_VIEW = 10, LABEL_PIXELS = 80;
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 28800];

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

const seconds = Number(document.body.dataset.seconds);
const player = byId("player"), follow = byId("follow"), search = byId("search");
const lanes = all(".lane").map((lane) => ({
  who: lane.querySelector(".who"),
  track: lane.querySelector(".track"),
  svg: lane.querySelector("svg"),
  turns: [...lane.querySelector("path").getAttribute("d").matchAll(/M(\S+) 0H([^V]+)/g)].map((found) => ({
    start: Number(found[1]),
    end: Number(found[2]),
  })),
}));
const rows = all(".row").map((element) => ({
  element,
  start: Number(element.dataset.start),
  end: Number(element.dataset.end),
  lane: lanes[element.dataset.lane],
}));

let time = 0, view = { start: 0, length: seconds || 1 };
let listed = rows, onlyLane = null, current = null, tabStop = null, audible = false;

function clock(at) {
  const whole = Math.floor(at), minutes = Math.floor(whole / 60), two = (n) => String(n).padStart(2, "0");
  return `${minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`}:${two(whole % 60)}`;
}

// The timeline

function setView(start, length) {
  length = clamp(length, Math.min(LEAST_VIEW, seconds), seconds) || 1;
  view = { start: clamp(start, 0, seconds - length), length };
  for (const { svg } of lanes) svg.setAttribute("viewBox", `${view.start} 0 ${length} 1`);
  byId("zoom-in").disabled = length <= LEAST_VIEW;
  byId("zoom-out").disabled = length >= seconds;
  drawAxis();
  drawHead();
}

function zoom(factor) {
  setView(time - (view.length * factor) / 2, view.length * factor);
}

function share(at) {
  return (at - view.start) / view.length;
}

function drawAxis() {
  const axis = byId("axis"), width = axis.clientWidth, labels = [];
  const step = TICKS.find((tick) => (tick / view.length) * width >= LABEL_PIXELS) ?? TICKS.at(-1);
  for (let at = Math.ceil(view.start / step) * step; (1 - share(at)) * width > LABEL_PIXELS * 0.7; at += step) {
    const label = document.createElement("span");
    label.textContent = clock(at);
    label.style.left = `${100 * share(at)}%`;
    labels.push(label);
  }
  axis.replaceChildren(...labels);
}

function drawHead() {
  byId("lanes").style.setProperty("--head", `${100 * share(time)}%`);
}

function timeUnder(event, element) {
  const box = element.getBoundingClientRect();
  return view.start + ((event.clientX - box.left) / box.width) * view.length;
}

// The list

function indexAt(at) {
  // A player may stop a moment short of where it was sent.
  return listed.findLastIndex((row) => row.start <= at + 0.02);
}

function setTabStop(row) {
  if (tabStop) tabStop.element.tabIndex = -1;
  if ((tabStop = row)) row.element.tabIndex = 0;
}

function reveal({ element }) {
  const list = byId("rows");
  const centre = () => {
    const box = element.getBoundingClientRect(), frame = list.getBoundingClientRect();
    if (box.top < frame.top || box.bottom > frame.bottom) {
      list.scrollTop += box.top - frame.top - Math.max(0, frame.height - box.height) / 3;
    }
  };
  centre();
  // Groups that were out of sight had only a guessed height until now.
  requestAnimationFrame(() => requestAnimationFrame(centre));
}

function markCurrent() {
  const last = listed[indexAt(time)], row = last && time <= last.end ? last : null;
  if (row === current) return;
  current?.element.removeAttribute("aria-current");
  if (!(current = row)) return;
  row.element.setAttribute("aria-current", "true");
  if (!byId("rows").contains(document.activeElement)) setTabStop(row);
  if (follow.checked) reveal(row);
}

function filter() {
  const wanted = folded(search.value.trim());
  for (const lane of lanes) lane.who.setAttribute("aria-pressed", lane === onlyLane);
  for (const row of rows) {
    const found = !wanted || (row.text ??= folded(row.element.textContent)).includes(wanted);
    row.element.hidden = !found || (onlyLane !== null && row.lane !== onlyLane);
  }
  for (const group of all(".group")) group.hidden = !group.querySelector(".row:not([hidden])");
  listed = rows.filter((row) => !row.element.hidden);
  setTabStop(listed[0]);
  markCurrent();
}

// The player

function show(at) {
  time = clamp(at, 0, seconds);
  if (share(time) < 0 || share(time) > 1) setView(time - view.length / 10, view.length);
  drawHead();
  const text = `${clock(time)} / ${clock(seconds)}`;
  if (byId("time").textContent !== text) {
    byId("time").textContent = text;
    byId("position").setAttribute("aria-valuetext", clock(time));
  }
  byId("position").value = time;
  markCurrent();
}

function soundAt(at) {
  // The sound of a very long recording ends before its turns do.
  return audible && !(at > player.duration);
}

function seek(at) {
  follow.checked = true;
  show(at);
  if (soundAt(time)) player.currentTime = time;
  else player.pause();
  if (current) reveal(current);
}

function play() {
  // A pause that overtakes it is no failure, and a real one comes as an error event.
  if (soundAt(time)) player.play().catch(() => {});
}

function jump(turn) {
  if (!turn) return;
  seek(turn.start);
  play();
}

function toggle() {
  if (player.paused) play();
  else player.pause();
}

function next() {
  jump(listed[indexAt(time) + 1]);
}

function previous() {
  // As on any player: back to the start of this one, unless that is where it is.
  const index = indexAt(time);
  jump(listed[index > 0 && time - listed[index].start < 1.5 ? index - 1 : index]);
}

function keepUp() {
  if (!player.paused) show(player.currentTime);
}

function loadSound() {
  const pieces = all(".sound").map((piece) => {
    const text = atob(piece.textContent), bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
    piece.remove();
    return new Blob([bytes]);
  });
  setAudible(pieces.length > 0);
  if (audible) player.src = URL.createObjectURL(new Blob(pieces, { type: "audio/webm" }));
}

function setAudible(value) {
  audible = value;
  document.body.classList.toggle("silent", !value);
}

let frame = 0;
function animate() {
  keepUp();
  cancelAnimationFrame(frame);
  if (!player.paused) frame = requestAnimationFrame(animate);
}

player.onplay = player.onpause = () => {
  byId("play").setAttribute("aria-label", player.paused ? "Play" : "Pause");
  animate();
};
player.ontimeupdate = keepUp; // A tab that is out of sight draws no frames.
player.onerror = () => {
  setAudible(false);
  byId("notice").textContent += " This browser cannot play it (Opus in WebM).";
};

// What the reader does

const rowOf = (event) => rows.find((row) => row.element.contains(event.target));

byId("play").onclick = toggle;
byId("next").onclick = next;
byId("previous").onclick = previous;
byId("zoom-in").onclick = () => zoom(1 / 2);
byId("zoom-out").onclick = () => zoom(2);
byId("speed").onchange = (event) => (player.playbackRate = Number(event.target.value));
byId("position").oninput = (event) => seek(Number(event.target.value));
byId("axis").onclick = (event) => seek(timeUnder(event, byId("axis")));
search.oninput = filter;
follow.onchange = () => follow.checked && current && reveal(current);

for (const lane of lanes) {
  lane.who.onclick = () => {
    onlyLane = onlyLane === lane ? null : lane;
    filter();
  };
  lane.track.onclick = (event) => {
    // A turn may be thinner than a finger, so the nearest within a few pixels is taken.
    const at = timeUnder(event, lane.track), distance = (turn) => Math.max(turn.start - at, at - turn.end);
    const nearest = lane.turns.reduce((best, turn) => (distance(turn) < distance(best) ? turn : best));
    if (distance(nearest) <= (6 * view.length) / lane.track.clientWidth) jump(nearest);
    else seek(at);
  };
}

byId("lanes").addEventListener("wheel", (event) => {
  if (Math.abs(event.deltaX) <= Math.abs(event.deltaY) || view.length >= seconds) return;
  event.preventDefault();
  setView(view.start + (event.deltaX / byId("axis").clientWidth) * view.length, view.length);
}, { passive: false });

// Somebody who scrolls away to read is not pulled back.
for (const kind of ["wheel", "touchmove"]) {
  byId("rows").addEventListener(kind, () => (follow.checked = false), { passive: true });
}

byId("rows").onclick = (event) => {
  const row = rowOf(event);
  if (!row || !getSelection().isCollapsed) return; // Selecting words to copy is not a click.
  setTabStop(row);
  jump(row);
};

byId("rows").onkeydown = (event) => {
  const row = rowOf(event), index = listed.indexOf(row);
  const to = { ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: listed.length - 1 }[event.key];
  if (event.key === "Enter") jump(row);
  if (!listed[to]) return;
  event.preventDefault();
  follow.checked = false;
  setTabStop(listed[to]);
  listed[to].element.focus({ preventScroll: true });
  reveal(listed[to]);
};

const KEYS = {
  " ": toggle,
  n: next,
  p: previous,
  arrowleft: () => seek(time - STEP),
  arrowright: () => seek(time + STEP),
  "+": () => zoom(1 / 2),
  "=": () => zoom(1 / 2),
  "-": () => zoom(2),
  "/": () => search.focus(),
};

document.onkeydown = (event) => {
  const action = KEYS[event.key.toLowerCase()];
  const ownUse = event.target.matches(event.key === " " ? "button, #follow, #search, select" : "#search, select");
  if (!action || ownUse || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};

document.body.classList.add("scripted");
new ResizeObserver(drawAxis).observe(byId("axis"));
setView(0, seconds);
setTabStop(rows[0]);
show(0);
loadSound();
