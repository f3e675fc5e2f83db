// The markup of the report's sentence.html.
function drawSpans(record, threshold, styleOf) {
  const characters = [...record.text]; // offsets count code points
  const line = make("span", { className: "text", lang: "hi" });
  let reached = 0;
  for (const span of record.spans.filter(({ score }) => score >= threshold)) {
    const mark = make("mark", { className: styleOf(span) }, span.text);
    if (span.label !== "GROUP") mark.dataset.label = span.label;
    mark.dataset.score = span.score.toFixed(2);
    line.append(characters.slice(reached, span.start).join(""), mark);
    reached = span.end;
  }
  line.append(characters.slice(reached).join(""));
  return line;
}
