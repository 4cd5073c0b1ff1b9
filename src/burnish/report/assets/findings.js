// A finding as a card, and as a short note at the end of its line.

function proofStatus(finding) {
  const { applied, proof } = finding.fields;
  if (proof) return span("proved", `✓ Proved by ${proof}`);
  return span("muted", applied ? "Made without the checker" : "The code is left as it was");
}

function targetBars(targets) {
  const rows = Object.entries(targets).map(([name, share]) => [
    span("mono", name),
    bar(share),
    span("", percent(share)),
  ]);
  return html("div", { class: "targets" }, rows);
}

function fieldTable(fields) {
  const spell = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const given = Object.entries(fields).filter(([, value]) => !["null", "", "[]", "{}"].includes(spell(value)));
  const rows = given.map(([name, value]) => [html("dt", {}, name), html("dd", {}, spell(value))]);
  return rows.length > 0 && html("details", {}, html("summary", {}, "Fields"), html("dl", {}, rows));
}

/** With `placed`, the card says where the finding is. */
function findingCard(finding, placed = false) {
  const { topic, fields, change } = finding;
  const place = placed && link(address(finding.file, finding.line, finding.fn), placeName(finding));
  const hasTargets = topic.name === "pointers" && fields.may_set > 0;
  const message = hasTargets ? finding.message.split(" reaches ")[0] + " reaches" : finding.message;
  return html(
    "div",
    { class: "card", "data-topic": topic.name },
    html(
      "div",
      { class: "where" },
      badge(topic),
      place || (finding.column && span("muted", `column ${finding.column}`)),
    ),
    html("p", { class: "message" }, message),
    hasTargets && targetBars(fields.targets),
    ["change", "remark"].includes(topic.name) &&
      html("p", {}, proofStatus(finding), change && [" · ", link(`#change/${change.id}`, "Before and after")]),
    fieldTable(fields),
  );
}

const provided = (bound, conditions) => (conditions.length ? `${bound} if ${conditions.join(" and ")}` : bound);

function boundsText({ cost, cost_conditions, growth, bound, bound_conditions }) {
  const limit = bound && bound !== "0" && `|result| ≤ ${provided(bound, bound_conditions)}`;
  const result = growth === "none" ? "the result may grow exponentially" : limit;
  return [cost !== "unknown" && `cost ${provided(cost, cost_conditions)}`, result].filter(Boolean).join(", ");
}

const NOTABLE = 0.1;
const MOST_NOTES = 2;

/** Empty if the finding has too little to say to stand in the source. */
function noteText({ topic, fields, message, priority }) {
  switch (topic.name) {
    case "growth":
      return boundsText(fields);
    case "heap":
      return { grows: "the heap can grow", bounded: `allocates at most ${fields.allocations}` }[fields.heap];
    case "pointers": {
      const [name, share] = Object.entries(fields.targets).sort((a, b) => b[1] - a[1])[0] ?? [];
      const isNews = share >= 0.25 && name !== "(others)" && name !== fields.pointer;
      return isNews ? `${fields.pointer} → ${name} ${percent(share)}`.trim() : null;
    }
    case "fault-heat":
      return null;
    case "loops":
    case "parallel":
    case "likely":
      return priority >= NOTABLE ? message : null;
    default:
      return message;
  }
}

const isNotable = (finding) => finding.priority >= NOTABLE || isChange(finding);

function lineNotes(findings) {
  const notes = new Map();
  for (const finding of findings) {
    const text = noteText(finding);
    if (text && !notes.has(text)) notes.set(text, finding);
  }
  return [...notes]
    .slice(0, MOST_NOTES)
    .map(([text, finding]) =>
      html(
        "span",
        { class: isNotable(finding) ? "note strong" : "note", "data-topic": finding.topic.name, title: text },
        text,
      ),
    );
}

const isOfWholeFunction = (finding) => ["growth", "heap"].includes(finding.topic.name);

function callCount(report, fn) {
  return `${report.profiled ? "Calls" : "Estimated calls"}: ${rough(fn.calls)}`;
}
