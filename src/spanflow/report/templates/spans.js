// A record's text with its spans marked: the markup of `drawn` in sentence.html, for pages that draw as they run.
// Spans that score under `threshold` are left out, and `styleOf(span)` gives the class of a span's marks.
// Each mark has its span as the property `span`. Strings become text nodes, never markup.
function drawSpans(record, threshold = 0, styleOf = () => "span") {
  const DEEPEST = 12;
  const characters = [...record.text]; // offsets count code points
  const slice = (start, end) => characters.slice(start, end).join("");
  const spans = record.spans.filter(({ score }) => (score ?? threshold) >= threshold);
  const lastFirst = (one, other) => other[0] - one[0] || one[1] - other[1] || other[2] - one[2];
  const waiting = spans.flatMap((span, index) => (span.parts ?? [[span.start, span.end]]).map((part) => [...part, index]));
  waiting.sort(lastFirst);
  const line = Object.assign(document.createElement("span"), { className: "text", lang: "hi" });
  const opened = [[characters.length, line]];
  const numbers = new Map();
  let reached = 0;

  function advance(place) {
    while (opened.length > 1 && opened.at(-1)[0] <= place) {
      const [end, mark] = opened.pop();
      mark.append(slice(reached, end));
      reached = end;
    }
    opened.at(-1)[1].append(slice(reached, place));
    reached = place;
  }

  while (waiting.length) {
    const [start, wanted, index] = waiting.pop();
    advance(start);
    const span = spans[index];
    const [limit, outer] = opened.at(-1);
    const end = Math.min(wanted, limit);
    if (end < wanted) {
      waiting.push([wanted - [...slice(end, wanted).trimStart()].length, wanted, index]);
      waiting.sort(lastFirst);
    }
    const mark = Object.assign(document.createElement("mark"), { className: styleOf(span), span });
    if (end < span.end) {
      if (!numbers.has(index)) numbers.set(index, numbers.size + 1);
    } else {
      if (span.model) mark.dataset.label = `${span.label} (${span.model})`;
      else if (span.label !== "GROUP") mark.dataset.label = span.label;
      if (span.score != null) mark.dataset.score = span.score.toFixed(2);
    }
    if (numbers.has(index)) mark.dataset.number = numbers.get(index);
    outer.append(mark);
    if (opened.length <= DEEPEST) opened.push([end, mark]);
  }
  advance(characters.length);
  return line;
}
