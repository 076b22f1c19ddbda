const byId = (id) => document.getElementById(id);
const stage = byId("stage");
const svg = stage.querySelector("svg");
const steps = [...document.querySelectorAll("section")];
const last = steps.length - 1;
const PAUSE_MS = 2200;
const ZOOM = 1.25;

// Stepping

let current = 0;
let timer = null;

const isBackward = (step) => step.dataset.phase === "Backward pass";
const partsOf = (step) => `${step.dataset.boxes} ${step.dataset.edges}`.split(" ").map(byId).filter(Boolean);

function show(index) {
  current = Math.max(0, Math.min(last, index));
  for (const part of svg.querySelectorAll(".node, .edge")) part.classList.remove("valued", "sloped", "active");
  steps.forEach((step, i) => {
    step.hidden = i !== current;
    if (i <= current) for (const part of partsOf(step)) part.classList.add(isBackward(step) ? "sloped" : "valued");
  });
  const step = steps[current];
  for (const part of partsOf(step)) part.classList.add("active");
  document.body.classList.toggle("backward", isBackward(step));
  byId("phase").textContent = step.dataset.phase;
  byId("count").textContent = `${current + 1} / ${steps.length}`;
  byId("slider").value = current;
  byId("back").disabled = current === 0;
  byId("next").disabled = current === last;
  keepInView(partsOf(step)[0]);
  if (current === last) pause();
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function playOrPause() {
  if (timer) return pause();
  timer = setInterval(() => show(current + 1), PAUSE_MS);
  byId("play").textContent = "Pause";
  show(current === last ? 0 : current + 1);
}

function go(index) {
  pause();
  show(index);
}

// Pan and zoom move the viewBox, so the layout itself never changes.

const view = svg.viewBox.baseVal;
const whole = { x: view.x, y: view.y, width: view.width, height: view.height };
const pointers = new Map();
document.body.classList.toggle("tall", whole.height > 0.7 * whole.width);

const inPicture = (x, y) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM().inverse());
const centreOf = (element) => {
  const box = element.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
};

function zoom(factor, [x, y] = centreOf(stage)) {
  const width = Math.max(100, Math.min(4 * whole.width, view.width / factor));
  const scale = width / view.width;
  const fixed = inPicture(x, y);
  view.x = fixed.x + (view.x - fixed.x) * scale;
  view.y = fixed.y + (view.y - fixed.y) * scale;
  view.width = width;
  view.height *= scale;
}

function pan(from, to) {
  const [a, b] = [inPicture(...from), inPicture(...to)];
  view.x += a.x - b.x;
  view.y += a.y - b.y;
}

function keepInView(part) {
  const [x, y] = centreOf(part);
  const frame = stage.getBoundingClientRect();
  if (x < frame.left || x > frame.right || y < frame.top || y > frame.bottom) pan([x, y], centreOf(stage));
}

stage.onwheel = (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / (event.deltaMode ? 15 : 500)), [event.clientX, event.clientY]);
};
stage.onpointerdown = (event) => {
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, [event.clientX, event.clientY]);
};
stage.onpointermove = (event) => {
  const from = pointers.get(event.pointerId);
  if (!from) return;
  const to = [event.clientX, event.clientY];
  const other = [...pointers.values()].find((point) => point !== from);
  const reach = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
  if (other) zoom(reach(to) / reach(from), other);
  else pan(from, to);
  pointers.set(event.pointerId, to);
};
stage.onpointerup = stage.onpointercancel = (event) => pointers.delete(event.pointerId);

// Buttons and keys

const buttons = {
  back: () => go(current - 1),
  next: () => go(current + 1),
  play: playOrPause,
  "zoom-in": () => zoom(ZOOM),
  "zoom-out": () => zoom(1 / ZOOM),
  fit: () => Object.assign(view, whole),
};
const keys = {
  ArrowLeft: buttons.back,
  ArrowUp: buttons.back,
  PageUp: buttons.back,
  ArrowRight: buttons.next,
  ArrowDown: buttons.next,
  PageDown: buttons.next,
  Home: () => go(0),
  End: () => go(last),
  " ": buttons.play,
  "+": buttons["zoom-in"],
  "=": buttons["zoom-in"],
  "-": buttons["zoom-out"],
  0: buttons.fit,
};
for (const [id, action] of Object.entries(buttons)) byId(id).onclick = action;
document.onkeydown = (event) => {
  if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  keys[event.key]();
};
byId("slider").max = last;
byId("slider").oninput = (event) => go(Number(event.target.value));
show(0);
