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
      html("p", {}, proofStatus(finding), change && [" · ", html("a", { class: "main", href: `#change/${change.id}` }, "Before and after")]),
    fieldTable(fields),
  );
}

const provided = (bound, conditions) => (conditions.length ? `${bound} if ${conditions.join(" and ")}` : bound);

/** The conditions themselves are on the finding's card. */
const briefly = (bound, conditions) => (conditions.join("").length > 16 ? `${bound}, on conditions` : provided(bound, conditions));

function boundsText({ cost, cost_conditions, growth, bound, bound_conditions }) {
  const limit = bound && bound !== "0" && `|result| ≤ ${briefly(bound, bound_conditions)}`;
  const result = growth === "none" ? "the result may grow exponentially" : limit;
  const parts = [cost !== "unknown" && `cost ${briefly(cost, cost_conditions)}`, result].filter(Boolean);
  return parts.join(", ").length > NOTES_WIDTH ? parts[0] : parts.join(", ");
}

const NOTABLE = 0.1;
const MOST_NOTES = 2;
/** In characters, what the notes of one line may take. */
const NOTES_WIDTH = 84;

/** Empty if the finding has too little to say to stand in the source. */
function noteText({ topic, fields, message, priority }) {
  switch (topic.name) {
    case "growth":
      return boundsText(fields);
    case "heap": {
      const bound = `allocates at most ${briefly(fields.allocations, fields.conditions)}`;
      return { grows: "the heap can grow", bounded: bound }[fields.heap];
    }
    case "leak":
      return `leak: lost at line ${fields.lost_at[0]}`;
    case "quadratic":
      return `quadratic: ${fields.remedy}`;
    case "pointers": {
      const [name, share] = Object.entries(fields.targets).sort((a, b) => b[1] - a[1])[0] ?? [];
      const isNews = share >= 0.25 && !["(others)", "(outside)"].includes(name) && name !== fields.pointer;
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

/** Those that fit whole, each with its finding. One that is too long gives its first clause, or else its kind. */
function lineNotes(findings) {
  const notes = new Map();
  let room = NOTES_WIDTH;
  for (const finding of findings) {
    const full = noteText(finding);
    const choices = full ? [full, full.split(/; |: |, because /)[0], isNotable(finding) && finding.topic.label] : [];
    const text = choices.find((each) => each && each.length <= room);
    if (text && !notes.has(text) && notes.size < MOST_NOTES) {
      notes.set(text, finding);
      room -= text.length + 3;
    }
  }
  return [...notes];
}

const drawNote = ([text, finding]) =>
  html(
    "span",
    { class: isNotable(finding) ? "note strong" : "note", "data-topic": finding.topic.name, title: finding.message },
    text,
  );

const isOfWholeFunction = (finding) => ["growth", "heap"].includes(finding.topic.name);

function callCount(report, fn) {
  if (!fn.canRun) return "No run reaches it";
  return `${report.profiled ? "Calls" : "Estimated calls"}: ${rough(fn.calls)}`;
}
