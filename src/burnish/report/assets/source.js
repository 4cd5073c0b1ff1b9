// One file: its functions, its text with notes and fault heat, and all that is known of the selected line.

const LINE_HEIGHT = 20;

/** Notes that do not fit behind their line go below it. */
function needsRowForNotes(file, line) {
  const width = lineNotes(file.at(line)).reduce((sum, [text]) => sum + text.length + 3, 0);
  return width > 0 && width + (file.lines[line - 1] ?? "").replaceAll("\t", " ".repeat(8)).length > NOTES_WIDTH - 4;
}

class SourceView {
  constructor(report, file) {
    Object.assign(this, { report, file, commented: commentedLines(file) });
    this.inspector = html("aside", { class: "inspector", "aria-label": "The selected line" });
    const annotated = [...new Set(file.findings.map((finding) => finding.line - 1))];
    this.doubled = new Set(annotated.filter((index) => needsRowForNotes(file, index + 1)));
    this.code = new LongList({
      doubled: this.doubled,
      count: file.lines.length,
      height: LINE_HEIGHT,
      label: file.name,
      classes: "code",
      draw: (index) => this.#drawLine(index + 1),
      select: (index) => this.#inspect(index + 1),
    });
    this.code.element.addEventListener("keydown", (event) => {
      if (!hasModifier(event) && (event.key === "n" || event.key === "p")) this.#jump(event.key === "n");
    });
    this.outline = new LongList({
      count: file.functions.length,
      height: 26,
      label: "Functions",
      draw: (index) => [functionName(file.functions[index].name), bar(file.functions[index].hotness)],
      open: (index) => (location.hash = address(file, file.functions[index].line, file.functions[index])),
    });
    const missing = html(
      "p",
      { class: "empty" },
      "The page does not have the text of this file. Choose a function to see its findings.",
    );
    this.element = html(
      "div",
      { class: "source" },
      html("div", { class: "outline" }, this.#fileChooser(), this.outline.element),
      file.text ? this.code.element : missing,
      this.inspector,
    );
  }

  /** Without a line, it opens at what matters most in the file. */
  show(line) {
    const best = () => this.file.findings.reduce((a, b) => (byWeight(b, a) < 0 ? b : a), this.file.findings[0])?.line;
    this.code.show((line || best() || 1) - 1, true);
  }

  get focus() {
    return this.code.element;
  }

  #fileChooser() {
    const options = this.report.files.map(({ id, name }) => html("option", { value: id }, name));
    const chooser = html("select", { "aria-label": "File" }, options);
    chooser.value = this.file.id;
    chooser.addEventListener("change", () => (location.hash = `#source/${chooser.value}`));
    return chooser;
  }

  #drawLine(line) {
    const findings = this.file.at(line);
    const heat = findings.find((finding) => finding.topic.name === "fault-heat");
    return [
      html("span", { class: "heat", style: `opacity: ${Math.sqrt(heat?.fields.share ?? 0)}`, title: heat?.message }),
      span("number", String(line)),
      html("span", { class: "mark", "data-topic": findings.find(isNotable)?.topic.name }),
      html("code", {}, colourC(this.file.lines[line - 1], this.commented[line - 1])),
      span(this.doubled.has(line - 1) ? "notes below" : "notes", lineNotes(findings).map(drawNote)),
    ];
  }

  #jump(isForward) {
    const line = this.code.selected + 1;
    const lines = this.file.findings.filter(isNotable).map((finding) => finding.line);
    const found = isForward ? lines.find((each) => each > line) : lines.findLast((each) => each < line);
    if (found) this.show(found);
  }

  #inspect(line) {
    const fn = this.file.functionAt(line);
    const findings = [...this.file.at(line), ...this.file.naming(line)];
    history.replaceState(history.state, "", address(this.file, line));
    if (fn) this.outline.show(this.file.functions.indexOf(fn));
    this.inspector.replaceChildren(
      html(
        "div",
        {},
        html("h2", {}, `Line ${line}`),
        findings.length ? findings.map((each) => findingCard(each, each.line !== line)) : muted("No findings on this line."),
        fn && [
          html("h2", {}, "Function"),
          html("h3", {}, fn.name),
          html("p", {}, link(`#function/${fn.id}`, "Control flow and points-to graph")),
          fn.findings.filter((each) => isOfWholeFunction(each) && !findings.includes(each)).map((finding) => findingCard(finding)),
        ],
        this.report.topics.some(({ name }) => name === "fault-heat") &&
          muted("The red strip beside a line is its fault heat: its share of the function's harmful bit flips."),
      ),
    );
    this.inspector.scrollTop = 0;
  }
}
