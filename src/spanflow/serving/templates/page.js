const form = document.querySelector("form");
const field = (id) => document.getElementById(id);
let answers = [];
let latest = 0;

// Strings become text nodes, never markup.
function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

// The markup of the report's sentence.html.
function marked(record, threshold) {
  const characters = [...record.text]; // offsets count code points
  const line = element("span", { className: "text", lang: "hi" });
  let reached = 0;
  for (const span of record.spans.filter(({ score }) => score >= threshold)) {
    const mark = element("mark", { className: "span" }, span.text);
    if (span.label !== form.dataset.unlabelled) mark.dataset.label = span.label;
    mark.dataset.score = span.score.toFixed(2);
    line.append(characters.slice(reached, span.start).join(""), mark);
    reached = span.end;
  }
  line.append(characters.slice(reached).join(""));
  return line;
}

function card({ role, version, records, message }, threshold) {
  const lines = records?.map((record) => element("li", {}, marked(record, threshold)));
  return element(
    "section",
    { className: "card" },
    element("h2", {}, lines ? `${role}, version ${version}` : role),
    lines ? element("ol", { className: "tagged" }, ...lines) : element("p", { className: "refusal" }, message),
  );
}

function draw() {
  const threshold = field("threshold").valueAsNumber;
  field("level").value = threshold.toFixed(2);
  field("answers").replaceChildren(...answers.map((answer) => card(answer, threshold)));
  const summaries = [...field("answers").children].map((shown, place) => {
    const count = shown.querySelectorAll("mark").length;
    return `${answers[place].role}: ${answers[place].records ? `${count} span${count === 1 ? "" : "s"}` : "failed"}.`;
  });
  field("status").textContent = summaries.join(" ");
}

async function ask(role, request) {
  const headers = { "Content-Type": "application/json" };
  if (field("token")) headers.Authorization = `Bearer ${field("token").value}`;
  try {
    const response = await fetch("tag", { method: "POST", headers, body: JSON.stringify(request) });
    return { role, ...(await response.json()) };
  } catch {
    return { role, message: "The server did not answer." };
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const turn = ++latest;
  const texts = field("text").value.split("\n").filter((line) => line.trim());
  const request = { texts, threshold: 0 }; // the slider filters
  const asked = [ask(form.dataset.role, request)];
  if (field("compare")?.checked) asked.push(ask("Challenger", { ...request, challenger: true }));
  field("status").textContent = "Tagging…";
  const arrived = await Promise.all(asked);
  if (turn !== latest) return;
  answers = arrived;
  draw();
});
field("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    form.requestSubmit();
  }
});
field("threshold").addEventListener("input", ({ target }) => {
  target.value = target.valueAsNumber.toFixed(2); // only the model's own threshold is finer
  draw();
});
field("compare")?.addEventListener("change", () => latest && form.requestSubmit());
draw();
