// The views of functions, changes and pointers. A view is an `element`, and the part of it that takes the `focus`.

const MOST_CARDS = 300;
const ROW_HEIGHT = 32;

function pageView(...children) {
  const element = html("div", { class: "page", tabindex: -1 }, ...children);
  return { element, focus: element };
}

const heading = (title, lede) => [html("h1", {}, title), html("p", { class: "lede" }, lede)];

function cards(findings) {
  const more = findings.length - MOST_CARDS;
  return [
    ...findings.slice(0, MOST_CARDS).map((finding) => findingCard(finding, true)),
    more > 0 && muted(`${whole(more)} more are under Findings.`),
  ];
}

function functionsView(report) {
  const cells = (name, place, hotness, blocks, cost, heap) => [
    name,
    span("medium cut muted", place),
    span("narrow optional", hotness),
    span("narrow optional", blocks),
    span("medium cut", cost),
    span("narrow", heap),
  ];
  const draw = (index) => {
    const fn = report.functions[index];
    const field = (topic, name) => {
      const fields = fn.findings.find((finding) => finding.topic.name === topic)?.fields ?? {};
      const value = fields[name] ?? "unknown";
      const conditions = fields[`${name}_conditions`] ?? fields.conditions ?? [];
      if (value === "unknown") return span("muted", value);
      return html("span", { title: provided(value, conditions) }, conditions.length ? `${value} if…` : value);
    };
    return cells(
      functionName(fn.name, "wide"),
      placeName(fn),
      bar(fn.hotness),
      whole(fn.blocks.length),
      field("growth", "cost"),
      field("heap", "heap"),
    );
  };
  const open = (index) => (location.hash = `#function/${index}`);
  const list = new LongList({ count: report.functions.length, height: ROW_HEIGHT, label: "Functions", draw, open });
  const titles = cells(span("wide", "Function, the busiest first"), "Place", "Hotness", "Blocks", "Cost", "Heap");
  return {
    element: html("div", { class: "listing" }, html("div", { class: "row heading" }, titles), list.element),
    focus: list.element,
  };
}

function functionView(report, fn) {
  const page = pageView(
    heading(fn.name, [link(address(fn.file, fn.line), placeName(fn)), ` · ${callCount(report, fn)}`]),
    html("h2", {}, "Control flow"),
    muted(
      `Each block has its ${report.profiled ? "" : "estimated "}runs for one call, and is shaded by them. Coloured edges close loops.`,
    ),
    flowGraph(fn),
    html("h2", {}, "Where its pointers point"),
    fn.drawing
      ? pointsToGraph(fn.drawing)
      : muted("No graph: it follows no pointer with a likely target, or the overview says why it is left out."),
  );
  const shown = fn.findings.filter(
    (finding) => !finding.line || !fn.file.text || isNotable(finding) || isOfWholeFunction(finding),
  );
  const side = html("aside", { class: "inspector" }, html("h2", {}, "Findings"), cards(shown.toSorted(byWeight)));
  return { element: html("div", { class: "split" }, page.element, side), focus: page.focus };
}

function changesView(report) {
  const remarks = (name) => report.findings.filter((finding) => finding.topic.name === name).sort(byWeight);
  const section = (title, findings) => [
    html("h2", {}, `${title} (${whole(findings.length)})`),
    findings.length ? cards(findings) : muted("None."),
  ];
  const view = pageView(
    heading("Changes", "What burnish cc does beyond clang -O3. An optimisation is kept only if the checker proves it."),
    section("Made", remarks("change")),
    section("Weighed and not made", remarks("remark")),
  );
  workCardsByKeys(view.element);
  return view;
}

function changeView({ name, rows, remarks }) {
  const row = ([kind, before, after]) =>
    html(
      "tr",
      { class: kind },
      kind === "gap"
        ? html("td", { colspan: 2 }, before)
        : [before, after].map((line) => html("td", {}, colour(line, IR_GRAMMAR))),
    );
  return pageView(
    heading(
      `A change to ${name}`,
      "The IR that the checker compared, without its metadata. LLVM then optimises the result again.",
    ),
    remarks.map((remark) => findingCard({ ...remark, change: undefined }, true)),
    html("table", { class: "diff" }, html("tr", {}, html("th", {}, "Before"), html("th", {}, "After")), rows.map(row)),
  );
}

function pointersView(report) {
  return pageView(
    heading(
      "Points-to graph",
      "What the busiest pointers reach, and how likely that is. Each function's page has a graph of its own.",
    ),
    report.drawings.length
      ? report.drawings.map(pointsToGraph)
      : muted("No pointer has a likely target, or the overview says why the graph is left out."),
  );
}
