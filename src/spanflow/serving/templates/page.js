const form = document.querySelector("form");
const limits = JSON.parse(form.dataset.limits);
const POLL_MS = 2000;
const NUMBERS = "Boxes with the same circled number are one span.";

let state = JSON.parse(form.dataset.state); // which versions the server has now
let chosen = null; // the threshold, once the user has moved it
let lines = []; // those that were last sent, each with its number in the box
let sides = []; // for each version that answered: its title, its own threshold and its records
let stopped = false;
let job = null; // the AbortController of the work in hand
let settled = Promise.resolve();

class Problem extends Error {
  constructor(message, place = null, line = null) {
    super(message);
    Object.assign(this, { place, line });
  }
}

const level = (threshold) => threshold.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 4 });

function showProblem({ message = "", place, line } = {}) {
  say("problem", message);
  for (const id of ["text", "token"]) field(id)?.setAttribute("aria-invalid", id === place);
  if (place) field(place).focus();
  if (line) field(place).setSelectionRange(line.start, line.start + line.text.length);
}

function linesInBox() {
  const found = [];
  let start = 0;
  let total = 0;
  for (const [index, text] of field("text").value.toWellFormed().split("\n").entries()) {
    const line = { number: index + 1, start, text, size: [...text].length };
    start += text.length + 1;
    if (!text.trim()) continue;
    total += line.size;
    const refuse = (fault) => new Problem(`Line ${figure(line.number)} ${fault}`, "text", line);
    const rest = "Remove it and the lines after it, or tag a file with the command spanflow tag.";
    if (line.size > limits.line) {
      throw refuse(`has ${figure(line.size)} characters. Split it into lines of at most ${figure(limits.line)}.`);
    }
    if (found.length === limits.lines) throw refuse(`is past this page's ${figure(limits.lines)} lines. ${rest}`);
    if (total > limits.characters) throw refuse(`is past this page's ${figure(limits.characters)} characters. ${rest}`);
    found.push(line);
  }
  if (!found.length) throw new Problem("There is no text to tag. Type or paste some into the box.", "text");
  return found;
}

// The server counts a part as a small request, unless it is one long line.
function* partsOf(all) {
  let part = [];
  let size = 0;
  for (const line of all) {
    if (part.length && size + line.size > limits.part) {
      yield part;
      [part, size] = [[], 0];
    }
    part.push(line);
    size += line.size;
  }
  yield part;
}

async function ask(part, challenger, signal) {
  const headers = { "Content-Type": "application/json" };
  if (field("token")) {
    const token = field("token").value.trim();
    if (!token) throw new Problem("This server needs its token. Enter it in the Token box.", "token");
    headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  }
  const body = JSON.stringify({ texts: part.map(({ text }) => text), threshold: 0, challenger }); // the page filters
  const at = `Tagging stopped at line ${figure(part[0].number)}`;
  let response, answer;
  try {
    response = await fetch("tag", { method: "POST", headers, body, signal });
    answer = await response.json();
  } catch {
    throw new Problem(`${at}: the server does not answer. Check that it is running, and press Tag again.`);
  }
  if (response.ok) return { ...answer, own: Number(response.headers.get("X-Model-Threshold")) };
  if (response.status === 401) {
    if (!field("token")) throw new Problem("This server now needs a token. Copy your text, and reload the page.");
    throw new Problem("That is not this server's token. Ask whoever started the server for it.", "token");
  }
  if (response.status === 503) throw new Problem(`${at}: ${answer.message.split(";")[0]}. Press Tag to try again.`);
  throw new Problem(`${at}: ${answer.message}.`);
}

// Returns false if a version changed on the way, since one list must not mix two versions' answers.
async function tagLines(signal) {
  const roles = [state.role, ...(isComparing() ? ["Challenger"] : [])];
  sides = [];
  field("answers").replaceChildren();
  for (const part of partsOf(lines)) {
    const done = sides[0]?.records.length ?? 0;
    Object.assign(field("progress"), { max: lines.length, value: done });
    say("done", `Tagged ${figure(done)} of ${counted(lines.length, "line")}`);
    const answers = [];
    for (const place of roles.keys()) answers.push(await ask(part, place === 1, signal));
    signal.throwIfAborted();
    if (answers.some(({ version }, place) => sides[place] && sides[place].version !== version)) return false;
    for (const [place, { version, own, records }] of answers.entries()) {
      sides[place] ??= { role: roles[place], version, own, records: [] };
      sides[place].records.push(...records);
    }
    drawFrom(done);
  }
  return true;
}

// The work in hand is dropped, and has ended, before the next request is sent.
function start() {
  job?.abort();
  const { signal } = (job = new AbortController());
  settled = settled.then(async () => {
    if (signal.aborted) return;
    showProblem();
    field("summary").replaceChildren();
    field("working").hidden = stopped = false;
    try {
      while (!(await tagLines(signal)));
    } catch (error) {
      if (!signal.aborted) showProblem(error);
      if (!signal.aborted && !(error instanceof Problem)) reportError(error);
    }
    field("working").hidden = true;
    summarise();
  });
}

const isComparing = () => field("compare").checked && state.challenger !== null;
const keyOf = ({ start, end, parts, label }) => JSON.stringify([parts ?? [[start, end]], label]);

// For each version, the spans of one line that pass its threshold, and those of them that the other version lacks.
function readingsOf(index) {
  const passes = (own) => (span) => span.score >= (chosen ?? state.thresholds[span.model] ?? own);
  const kept = sides.map(({ records, own }) => records[index].spans.filter(passes(own)));
  const keys = kept.map((spans) => new Set(spans.map(keyOf)));
  return kept.map((spans, place) => {
    const others = keys[1 - place] ?? keys[place];
    return { spans, alone: new Set(spans.map(keyOf).filter((key) => !others.has(key))) };
  });
}

const ALONE = ["lost", "wrong"]; // the classes of marks that only the first, or only the second, version has

function row(index) {
  const readings = readingsOf(index);
  const drawn = readings.map(({ spans, alone }, place) =>
    drawSpans({ ...sides[place].records[index], spans }, 0, (span) => (alone.has(keyOf(span)) ? ALONE[place] : "span")),
  );
  const item = make("li", { value: lines[index].number });
  if (sides.length === 1) {
    item.append(...drawn);
    return item;
  }
  const differences = readings[0].alone.size + readings[1].alone.size;
  item.classList.toggle("differs", differences > 0);
  item.append(
    make("p", { className: "note verdict" }, differences ? counted(differences, "difference") : "The same spans"),
    ...drawn.map((text, place) =>
      make("div", { className: "reading" }, make("span", { className: "note" }, sides[place].role), text),
    ),
  );
  return item;
}

const answered = () => [...(sides[0]?.records.keys() ?? [])];

function drawFrom(first) {
  field("answers").append(...answered().slice(first).map(row));
}

function summarise() {
  const readings = answered().map(readingsOf);
  const total = (count) => readings.reduce((sum, each) => sum + count(each), 0);
  const said = [];
  if (stopped) said.push([`Stopped after ${figure(readings.length)} of ${counted(lines.length, "line")}.`]);
  if (sides.length === 2) {
    const differing = total((each) => each.some(({ alone }) => alone.size));
    const verdict = `The versions differ on ${figure(differing)} of ${counted(readings.length, "line")}.`;
    said.push([make("b", {}, verdict)]);
  }
  for (const [place, { role, version, own }] of sides.entries()) {
    const spans = counted(total((each) => each[place].spans.length), "span");
    const at = chosen === null ? `its own threshold of ${level(own)}` : `your threshold of ${level(chosen)}`;
    const alone = total((each) => each[place].alone.size);
    const key = make("mark", { className: ALONE[place] }, `${figure(alone)} found by it alone`);
    said.push([`${role}, version ${version}: ${spans} at ${at}`, ...(alone ? [", ", key] : []), "."]);
  }
  field("summary").replaceChildren(...said.map((parts) => make("p", {}, ...parts)));
  field("filtering").hidden = sides.length < 2;
  field("answers").classList.toggle("only-differences", sides.length === 2 && field("filter").checked);
}

function showState() {
  say("served", state.description);
  say("scores", `${state.about_scores} Spans that score under the threshold are left out. ${NUMBERS}`);
  say("challenger", `Compare with the challenger, version ${state.challenger}`);
  field("comparing").hidden = state.challenger === null;
  field("threshold").value = chosen ?? state.threshold;
  say("level", chosen === null ? `${level(state.threshold)}, version ${state.version}'s own` : level(chosen));
  field("reset").hidden = chosen === null;
}

function setThreshold(threshold) {
  chosen = threshold;
  showState();
  field("answers").replaceChildren();
  drawFrom(0);
  if (field("working").hidden) summarise();
}

async function read(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(60_000) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

let exampleOf = null;

async function fetchExample() {
  exampleOf = state.version;
  field("text").placeholder = "";
  field("example").hidden = true;
  const { text, version } = await read("page/example").catch(() => ({}));
  if (version !== state.version) exampleOf = null;
  else if (text) [field("text").placeholder, field("example").hidden] = [text, false];
}

async function follow() {
  const shown = () => JSON.stringify([state.role, state.version, isComparing() && state.challenger]);
  try {
    const now = await read("page/state");
    const before = shown();
    state = now;
    showState();
    if (shown() !== before && lines.length && !stopped) start();
    if (exampleOf !== state.version) fetchExample();
  } catch {
    say("served", "The server does not answer.");
  }
  setTimeout(follow, POLL_MS);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  job?.abort();
  // Not before the last job has ended, since that one draws from `lines`.
  settled = settled.then(() => {
    [lines, sides, stopped] = [[], [], false];
    field("answers").replaceChildren();
    summarise();
    try {
      lines = linesInBox();
      start();
    } catch (problem) {
      showProblem(problem);
    }
  });
});
field("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    form.requestSubmit();
  }
});
field("example").addEventListener("click", () => {
  const box = field("text");
  if (!box.value.includes(box.placeholder)) box.value = [box.value.trimEnd(), box.placeholder].filter(Boolean).join("\n");
  form.requestSubmit();
});
field("stop").addEventListener("click", () => {
  stopped = true;
  job.abort();
  field("tag").focus();
});
field("threshold").addEventListener("input", ({ target }) => setThreshold(target.valueAsNumber));
field("reset").addEventListener("click", () => {
  setThreshold(null);
  field("threshold").focus();
});
field("compare").addEventListener("change", () => lines.length && start());
field("filter").addEventListener("change", summarise);
showState();
follow();
