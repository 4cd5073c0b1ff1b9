// The list of findings, and the search through findings, functions and source text.

const FUNCTION_HITS = { id: "functions", name: "function", label: "Function" };
const TEXT_HITS = { id: "text", name: "text", label: "Source" };
const MOST_TEXT_HITS = 20000;

const literally = (text) => new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");

/** The findings in the order of their worth, which every search keeps. */
function ranked(report) {
  const worth = (finding) => finding.priority + 0.01 * (finding.fn?.hotness ?? 0);
  return (report.ranked ??= report.findings.toSorted((a, b) => worth(b) - worth(a)));
}

/** For a word such as `writer.c:96`, a test of files and the line. */
function namedPlace(word) {
  const [, name, line] = word.match(/^(\S+?):(\d+)(?::\d+)?:?$/) ?? [];
  const isNamed = (file) => `/${file.name}`.endsWith(`/${name}`) || name.endsWith(`/${file.name}`);
  return name && { isNamed, line: Number(line) };
}

/** A finding matches if each word is its place, or is in its message, its function's name or its file's. */
function matchingFindings(report, query) {
  const narrowed = (findings, text) => {
    const [word, place] = [literally(text), namedPlace(text)];
    const isThere = ({ file, line }) => place && line === place.line && place.isNamed(file);
    const mentions = ({ message, fn, file }) => word.test(message) || word.test(fn?.name ?? "") || word.test(file.name);
    return [...findings.filter(isThere), ...findings.filter((each) => !isThere(each) && mentions(each))];
  };
  return query.split(/\s+/).filter(Boolean).reduce(narrowed, ranked(report));
}

function matchingPlaces(report, query) {
  const { isNamed, line } = namedPlace(query) ?? {};
  const files = line ? report.files.filter((file) => isNamed(file) && line <= file.lines.length) : [];
  return files.map((file) => ({ topic: TEXT_HITS, file, line, fn: file.functionAt(line), message: file.lines[line - 1] }));
}

function matchingFunctions(report, query) {
  const pattern = literally(query);
  const functions = report.functions
    .filter((fn) => pattern.test(fn.name))
    .sort((a, b) => a.name.length - b.name.length);
  return functions.map((fn) => ({ topic: FUNCTION_HITS, file: fn.file, line: fn.line, fn, message: fn.name }));
}

function matchingLines(report, query) {
  const pattern = literally(query);
  const hits = [];
  for (const file of report.files.filter(({ text }) => pattern.test(text))) {
    file.lines.forEach((text, index) => {
      if (hits.length < MOST_TEXT_HITS && pattern.test(text))
        hits.push({ topic: TEXT_HITS, file, line: index + 1, message: text });
    });
  }
  return hits;
}

function searchAddress(topic, query) {
  return `#findings/${topic}/${encodeURIComponent(query.toWellFormed())}`;
}

function topicChips(groups, total, chosen, query) {
  const chip = (id, label, count) =>
    html(
      "a",
      { href: searchAddress(id, query), "aria-current": id === chosen ? "true" : undefined },
      label,
      " ",
      span("muted", whole(count) + (id === TEXT_HITS.id && count === MOST_TEXT_HITS ? "+" : "")),
    );
  return html(
    "div",
    { class: "toolbar" },
    chip("all", "All", total),
    [...groups].map(([topic, hits]) => chip(String(topic.id), topic.label, hits.length)),
  );
}

function drawHit(hit) {
  const isCode = hit.topic === TEXT_HITS || hit.topic === FUNCTION_HITS;
  const message = shorten(hit.message.trim(), 400);
  return [
    span("narrow", badge(hit.topic)),
    html("span", { class: `wide cut ${isCode ? "mono" : ""}`, title: message }, message),
    functionName(hit.fn?.name ?? "", "medium muted"),
    span("place cut muted", placeName(hit)),
  ];
}

function searchView(report, wanted, text) {
  const query = text.trim();
  const findings = matchingFindings(report, query);
  const others = (find) => (query ? find(report, query) : []);
  const all = others(matchingPlaces).concat(others(matchingFunctions), findings, others(matchingLines));
  const groups = Map.groupBy(all, (hit) => hit.topic);
  const kind = [...report.topics, FUNCTION_HITS, TEXT_HITS].find(({ id }) => String(id) === wanted);
  if (kind && !groups.has(kind)) groups.set(kind, []);
  const chosen = kind ? wanted : "all";
  const hits = chosen === "all" ? all : all.filter((hit) => String(hit.topic.id) === chosen);
  const open = (index) => (location.hash = address(hits[index].file, hits[index].line, hits[index].fn));
  const list = new LongList({
    count: hits.length,
    height: ROW_HEIGHT,
    label: "Findings",
    draw: (index) => drawHit(hits[index]),
    open,
  });
  const body = hits.length ? list.element : html("p", { class: "empty" }, "Nothing matches.");
  return {
    element: html("div", { class: "listing" }, topicChips(groups, all.length, chosen, query), body),
    focus: list.element,
    list,
    chosen,
  };
}
