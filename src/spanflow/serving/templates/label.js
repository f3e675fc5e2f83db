const start = JSON.parse(document.querySelector("main").dataset.start);
const tab = crypto.randomUUID();
const POLL_MS = 2000;
const DOUBLE_CLICK_MS = 300;
const RETRY_MS = 1000;
const PATIENCE_MS = 15000;
const OFFLINE = "The server does not answer. Your work is kept, and this page keeps trying. If spanflow label has stopped, start it again.";
const LOCKED = "Open the whole address that spanflow label printed. The part after # is its token.";
const WHY = { pick: ["Picked for you", ""], dev: ["Random draw, with no suggestions", "fair"], review: ["Doubted by the audit", "doubt"] };
WHY.test = WHY.dev;

const answered = start.answered; // the keys that Back goes through
let place = answered.length; // among them; past the last is the post that waits
let state = start.state;
let types = [];
let lastType = null;
let post = null;
let spans = []; // each with its `words` and `label`
let other = null; // another reading of the post, with its `title` and `spans`
let chosen = new Set();
let edited = null; // the span that the chosen words will replace
let cursor = null;
let drag = null;
let busy = false;
let finished = false;

const ascending = (words) => [...words].sort((one, next) => one - next);
const between = (one, next) => Array.from({ length: Math.abs(one - next) + 1 }, (_, step) => Math.min(one, next) + step);
const plain = (marked) => marked.map(({ words, label }) => ({ words, label }));
const keyOf = ({ words, label }) => `${words} ${label}`;

// Talking to the server

// The browser remembers the token, so that the bare address works from then on.
const token = () => /^#(\w+)$/.exec(location.hash)?.[1] ?? inStorage((stored) => stored.getItem("spanflow token"));

async function send(action, message = {}) {
  const signal = action === "finish" ? null : AbortSignal.timeout(PATIENCE_MS);
  const body = JSON.stringify({ tab, ...message });
  const headers = { Authorization: `Bearer ${token()}` };
  const response = await fetch(`label/${action}`, { method: "POST", body, headers, signal, keepalive: action === "leave" });
  if ([401, 503].includes(response.status)) throw Object.assign(new Error("not now"), { isLocked: response.status === 401 });
  inStorage((stored) => stored.setItem("spanflow token", token()));
  const isJson = response.headers.get("content-type") === "application/json";
  const reply = isJson ? await response.json() : { error_code: "FAULT", message: "the terminal says why" };
  if (reply.state && !finished) showState(reply.state);
  if ([OFFLINE, LOCKED].includes(field("problem").textContent)) say("problem", "");
  return reply;
}

const sayOffline = ({ isLocked }) => finished || say("problem", isLocked ? LOCKED : OFFLINE);

// Tries until the server has answered, which saves a repeated answer only once. Gives nothing if it refuses.
async function ask(action, message) {
  busy = true;
  for (;;) {
    try {
      const reply = await send(action, message);
      say("problem", reply.error_code ? `That did not work: ${reply.message.replace(/\.$/, "")}.` : "");
      busy = false;
      return reply.error_code ? null : reply;
    } catch (error) {
      sayOffline(error);
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}

async function go(to) {
  if (busy || finished || to < 0) return;
  const reply = await (to < answered.length ? ask("back", { key: answered[to] }) : ask("next"));
  if (!reply) return;
  place = to;
  show(reply.post);
}

async function answer(given) {
  if (busy || finished || !post) return;
  const { key, revision, draw } = post;
  const reply = await ask("answer", { key, revision, draw, spans: given && plain(given) });
  if (!reply) return;
  inStorage((stored) => stored.removeItem(draftKey()));
  if (!answered.includes(key)) answered.push(key);
  place = reply.conflict ? answered.indexOf(key) : answered.length;
  show(reply.post, reply.conflict && given && { title: "Your answer, which is not saved", spans: given });
  if (reply.conflict) say("problem", "Another tab answered this post first. This is its answer, which you can change.");
}

async function finish() {
  if (busy) return;
  say("model", "Adding the answers to the dataset…");
  const reply = await ask("finish");
  if (!reply) return;
  finished = true;
  for (const id of ["sheet", "actions", "finish", "figures", "keys"]) field(id).hidden = true;
  showEnd("Finished. You can close this page.", reply.summary);
}

// Spans that are not yet an answer outlive the tab. They hold no text. A browser may forbid storing them.
const draftKey = () => `spanflow ${post.key} ${post.revision} ${post.offsets.length}`;
function inStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

// Drawing

function showState(now) {
  state = now;
  const { labelled, skipped, left, source, learnt, span_f1: score } = state;
  const counts = [`${figure(labelled)} labelled`, skipped && `${figure(skipped)} skipped`, `${figure(left)} left`];
  say("counts", counts.filter(Boolean).join(" · "));
  Object.assign(field("progress"), { max: labelled + skipped + left || 1, value: labelled + skipped });
  const scored = `Span F1 ${Math.round(100 * score)}% on ${counted(state.scored_on, "dev post")}`;
  say("score", start.is_review ? "" : score === null ? "No score yet" : scored);
  const model = [source ? `Suggestions come from ${source}${learnt ? `, which has learnt from ${counted(learnt, "answer")}` : ""}.` : "No suggestions yet. They begin once a model has learnt from some spans."];
  if (state.refitting) model.push("Updating…");
  else if (state.problem) model.push(`The model could not be updated: ${state.problem}.`);
  say("model", start.is_review ? "" : model.join(" "));
  addTypes(state.types);
}

function addTypes(names) {
  if (names.every((name) => types.includes(name))) return;
  types = [...new Set([...types, ...names])];
  const button = (text, key, properties) => make("button", { className: "quiet", ...properties }, text, key ? make("kbd", {}, key) : "");
  const buttons = types.map((type, index) => button(type, index < 9 && `${index + 1}`, { onclick: () => mark(type) }));
  buttons.forEach((each, index) => (each.dataset.type = types[index]));
  field("types").replaceChildren(...buttons, start.fixed ? "" : button("+ New type", "T", { id: "new", onclick: askForType }));
}

function showEnd(title, text = "") {
  field("end").hidden = !title;
  say("ending", title);
  say("summary", text);
}

function show(next, unsaved = null) {
  post = next;
  field("sheet").hidden = !post;
  field("naming").hidden = true;
  field("back").disabled = !place;
  for (const id of ["skip", "none", "accept"]) field(id).disabled = !post;
  showEnd(post ? "" : state.left ? "The last posts are open in another tab." : "No post is left. Finish adds your answers to the dataset.");
  if (!post) return;
  post.characters = [...post.text]; // offsets count code points
  const [why, className] = post.revision ? [post.skipped ? "Skipped earlier" : "Answered earlier", ""] : WHY[post.draw];
  Object.assign(field("why"), { textContent: why, className });
  say("origin", post.origin ?? "");
  say("skipping", post.revision ? "Next" : "Skip");
  other = unsaved || (post.doubted && { title: "The model reads it as", spans: post.doubted });
  cursor = null;
  setSpans(inStorage((stored) => JSON.parse(stored.getItem(draftKey()))) ?? post.spans, false);
  addTypes(spans.map(({ label }) => label));
  say("spoken", `${post.text} ${counted(spans.length, "span")}.`);
  scrollTo(0, 0);
}

function partsOf({ words }) {
  const parts = [];
  for (const [index, word] of words.entries()) {
    if (index && words[index - 1] === word - 1) parts.at(-1)[1] = post.offsets[word][1];
    else parts.push([...post.offsets[word]]);
  }
  return parts;
}

const phraseOf = (span) => partsOf(span).map((part) => post.characters.slice(...part).join("")).join(" … ");

function drawn(marked) {
  const placed = marked.map((span) => ({ ...span, score: null, parts: partsOf(span), end: post.offsets[span.words.at(-1)][1] }));
  return drawSpans({ text: post.text, spans: placed });
}

// Gives each word an element. Marks start and end at the edges of words, so none lies across two text nodes.
function withWords(line) {
  const walker = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  const slice = (from, to) => post.characters.slice(from, to).join("");
  let [reached, word] = [0, 0];
  for (const node of nodes) {
    const end = reached + [...node.data].length;
    const pieces = [];
    for (; post.offsets[word]?.[1] <= end; reached = post.offsets[word++][1]) {
      const [from, to] = post.offsets[word];
      pieces.push(slice(reached, from), make("span", { className: "word", word }, slice(from, to)));
    }
    node.replaceWith(...pieces, slice(reached, end));
    reached = end;
  }
  return line;
}

function setSpans(next, isEdit = true) {
  spans = [...new Map(next.map((span) => [keyOf(span), span])).values()].sort((one, later) => one.words[0] - later.words[0]);
  if (isEdit) inStorage((stored) => stored.setItem(draftKey(), JSON.stringify(plain(spans))));
  field("post").replaceChildren(withWords(drawn(spans)));
  field("spans").replaceChildren(
    ...spans.map((span) => {
      const name = `${phraseOf(span)} ${span.label}`;
      const change = make("button", { ariaLabel: `Edit ${name}`, onclick: () => edit(span) }, `${phraseOf(span)} `, make("b", {}, span.label));
      return make("li", { span }, change, make("button", { ariaLabel: `Remove ${name}`, onclick: () => remove(span) }, "×"));
    }),
    ...offered().map((span) => {
      const add = make("button", { onclick: () => take([span]) }, `Add ${phraseOf(span)} `, make("b", {}, `${span.label}?`), make("kbd", {}, "U"));
      return make("li", { className: "offered" }, add);
    }),
  );
  field("other").hidden = !other;
  if (other) {
    say("whose", other.title + (other.spans.length ? "" : ": no span"));
    field("reading").replaceChildren(drawn(other.spans));
  }
  edited = null;
  choose([]);
}

function choose(words) {
  chosen = new Set(words);
  for (const element of field("post").querySelectorAll(".word")) {
    element.classList.toggle("chosen", chosen.has(element.word));
    element.classList.toggle("cursor", element.word === cursor);
  }
  for (const item of field("spans").children) item.classList.toggle("edited", item.span === edited);
  field("types").classList.toggle("ready", chosen.size > 0);
  say("accepting", chosen.size ? `Mark as ${usualType()}` : "Accept");
  say("hint", chosen.size ? "Now choose a type." : "To add a span, select its words and then its type.");
  const where = cursor === null ? "" : `${phraseOf({ words: [cursor] })}. `;
  if (where || chosen.size) say("spoken", where + (chosen.size ? `Selected: ${phraseOf({ words: ascending(chosen) })}` : ""));
  field("post").focus({ preventScroll: true });
}

// Editing

const offered = () => post.offered.filter((span) => !spans.map(keyOf).includes(keyOf(span)));
const usualType = () => edited?.label ?? lastType ?? types[0];
const spanAtCursor = () => spans.filter(({ words }) => words.includes(cursor)).sort((one, next) => one.words.length - next.words.length)[0];

function mark(type) {
  const words = chosen.size ? ascending(chosen) : cursor === null ? [] : [cursor];
  if (busy || !type) return;
  if (!words.length) return say("hint", "Select some words first.");
  lastType = type;
  setSpans([...spans.filter((span) => span !== edited), { words, label: type }]);
  say("spoken", `Marked ${phraseOf({ words })} as ${type}.`);
}

function edit(span) {
  if (busy || !span) return;
  edited = span === edited ? null : span;
  choose(edited?.words ?? []);
}

function remove(span) {
  if (busy || !span) return;
  setSpans(spans.filter((each) => each !== span));
  say("spoken", `Removed ${phraseOf(span)}.`);
}

function take(more) {
  if (!busy && more.length) setSpans([...spans, ...more]);
}

function swap() {
  if (busy || !other) return;
  const next = other.spans;
  other = other.before ?? { title: "Before", spans, before: other };
  setSpans(next);
}

function askForType() {
  if (start.fixed) return;
  field("naming").hidden = false;
  field("name").value = "";
  field("name").focus();
}

field("naming").onsubmit = (event) => {
  event.preventDefault();
  const name = field("name").value.trim().normalize().replace(/\s+/g, "_");
  if (name === "O" || !new RegExp(start.type_name, "u").test(name)) {
    return say("problem", "A type's name has letters, digits, - and _. It can't be O, which means no span.");
  }
  say("problem", "");
  lastType = types.find((type) => type.toLowerCase() === name.toLowerCase()) ?? name;
  addTypes([lastType]);
  field("naming").hidden = true;
  if (chosen.size) mark(lastType);
  else choose([]);
};

function move(step, extending) {
  const last = post.offsets.length - 1;
  const from = cursor ?? (step > 0 ? 0 : last);
  cursor = cursor === null ? from : Math.min(Math.max(cursor + step, 0), last);
  const isRetreat = extending && from !== cursor && chosen.has(from) && chosen.has(cursor);
  choose(isRetreat ? [...chosen].filter((word) => word !== from) : extending ? [...chosen, from, cursor] : chosen);
  field("post").querySelector(".cursor").scrollIntoView({ block: "nearest" });
}

const toggled = (word) => (chosen.has(word) ? [...chosen].filter((each) => each !== word) : [...chosen, word]);

// A mouse and a finger work alike: a press toggles a word, and a drag adds the words that it passes.
const wordAt = ({ clientX, clientY }) => document.elementFromPoint(clientX, clientY)?.word;
field("post").onpointerdown = (event) => {
  if (busy || event.button || wordAt(event) === undefined) return;
  drag = { from: wordAt(event), before: [...chosen], hasMoved: false };
  cursor = null;
  choose(toggled(drag.from));
};
onpointermove = (event) => {
  const word = drag ? wordAt(event) : undefined;
  if (word !== undefined && (drag.hasMoved ||= word !== drag.from)) choose([...drag.before, ...between(drag.from, word)]);
};
onpointerup = () => (drag = null);
onpointercancel = () => {
  if (drag) choose(drag.before); // the finger was scrolling
  drag = null;
};

const ANSWERS = {
  accept: () => (chosen.size ? mark(usualType()) : answer(spans)),
  none: () => answer([]),
  skip: () => (post?.revision ? go(place + 1) : answer(null)),
  back: () => go(place - 1),
};
// The second half of a double click would answer a post that nobody has read.
for (const [id, act] of Object.entries(ANSWERS)) {
  let pressed = -Infinity;
  field(id).onclick = ({ detail, timeStamp }) => {
    if (detail > 1 && timeStamp - pressed < DOUBLE_CLICK_MS) return;
    pressed = timeStamp;
    act();
  };
}
field("swap").onclick = swap;
field("confirm").onclick = finish;
field("finish").onclick = () => {
  say("question", `Add ${counted(state.labelled, "labelled post")} to the dataset, and stop the server?`);
  field("asking").showModal();
};

// Keys go by their place, so that they work with a Devanagari layout too.
const KEYS = {
  Enter: ANSWERS.accept,
  KeyN: ANSWERS.none,
  KeyS: ANSWERS.skip,
  KeyB: ANSWERS.back,
  KeyT: askForType,
  KeyU: () => (other ? swap() : take(offered())),
  KeyE: () => edit(spanAtCursor()),
  Delete: () => remove(edited ?? spanAtCursor()),
  Backspace: () => KEYS.Delete(),
  Space: () => cursor !== null && choose(toggled(cursor)),
  ArrowLeft: (event) => move(-1, event.shiftKey),
  ArrowRight: (event) => move(1, event.shiftKey),
  Escape: () => {
    field("naming").hidden = true;
    edited = null;
    choose([]);
  },
};
onkeydown = (event) => {
  const isLatin = /^[a-z]$/i.test(event.key);
  const code = isLatin ? `Key${event.key.toUpperCase()}` : event.code.replace(/^Numpad(?=Enter)/, "");
  const digit = /^(?:Digit|Numpad)([1-9])$/.exec(code)?.[1];
  const act = digit ? () => mark(types[digit - 1]) : KEYS[code];
  const isTyping = event.target.matches("input") && code !== "Escape";
  const isPressing = event.target.matches("button, summary") && ["Enter", "Space"].includes(code);
  if (!act || event.ctrlKey || event.metaKey || event.altKey || isTyping || isPressing || field("asking").open) return;
  event.preventDefault();
  if (!finished && (post || code === "KeyB") && (!event.repeat || code.startsWith("Arrow"))) act(event);
};

onpagehide = () => finished || send("leave").catch(() => {});
setInterval(async () => {
  if (busy || finished) return;
  const reply = await send(post ? "state" : "next").catch(sayOffline);
  if (reply?.post && !(post || busy || finished)) show(reply.post); // another tab has given it up
}, POLL_MS);
showState(state);
go(place);
