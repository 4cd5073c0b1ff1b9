// Unpacks the tables that report/data.py wrote, and links their rows.

class SourceFile {
  #lines;
  #byLine;

  constructor([name, text], id) {
    Object.assign(this, { id, name, text, functions: [], findings: [] });
  }

  get lines() {
    return (this.#lines ??= this.text ? this.text.split("\n") : []);
  }

  /** The findings of a line, those that matter most first. */
  at(line) {
    this.#byLine ??= Map.groupBy(this.findings, (finding) => finding.line);
    return (this.#byLine.get(line) ?? []).sort(byWeight);
  }

  /** The findings of other lines that name this one, as a leak names its return. */
  naming(line) {
    const names = ({ fields }) => [fields.lost_at, fields.path, fields.cost_line, fields.outer?.line].flat().includes(line);
    return (this.functionAt(line)?.findings ?? []).filter((finding) => finding.line !== line && names(finding));
  }

  /** The last function that starts by this line. */
  functionAt(line) {
    return this.functions.findLast((fn) => fn.line <= line);
  }
}

const isChange = (finding) => finding.topic.name === "change";
const byWeight = (a, b) => isChange(b) - isChange(a) || b.priority - a.priority || a.topic.id - b.topic.id;

/** Where a line is shown: in the source if the page has it, and else with its function. */
function address(file, line, fn) {
  if (line && file.text) return `#source/${file.id}/${line}`;
  return fn ? `#function/${fn.id}` : `#source/${file.id}`;
}

const placeName = ({ file, line }) => (line ? `${file.name}:${line}` : file.name);

/** The contents of an element that holds them compressed, in base64. */
function unpacked(id) {
  const packed = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(packed.length);
  for (let index = 0; index < packed.length; index++) bytes[index] = packed.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function loadReport() {
  const tables = await unpacked("data").json();
  const topics = tables.topics.map((topic, id) => ({ ...topic, id }));
  const files = tables.files.map((row, id) => new SourceFile(row, id));
  const changes = tables.changes.map(([name, rows], id) => ({ id, name, rows, remarks: [] }));
  const functions = tables.functions.map(([name, file, line, calls, hotness, blocks, layout, canRun], id) => ({
    id,
    name,
    file: files[file],
    line,
    calls,
    hotness,
    blocks,
    layout,
    canRun,
    findings: [],
    drawing: "",
  }));
  const findings = tables.findings.map(([topic, file, line, column, fn, priority, message, fields, change]) => ({
    topic: topics[topic],
    file: files[file],
    line,
    column,
    fn: functions[fn],
    priority,
    message,
    fields,
    change: changes[change],
  }));
  for (const fn of functions.toSorted((a, b) => a.line - b.line)) fn.file.functions.push(fn);
  for (const finding of findings) {
    finding.file.findings.push(finding);
    finding.fn?.findings.push(finding);
    finding.change?.remarks.push(finding);
  }
  const drawings = [];
  for (const [fn, drawing] of tables.drawings) {
    if (functions[fn]) functions[fn].drawing = drawing;
    else drawings.push(drawing);
  }
  return { profiled: tables.profiled, topics, files, functions, findings, changes, drawings };
}

function blocksOf(fn) {
  return fn.blocks.map(([name, line, instructions, runs, chances]) => ({ name, line, instructions, runs, chances }));
}

/** Where report/layout.py put a function's blocks, and each edge's path from its block through its lanes. */
function layoutOf({ layout: [places, routes, breadth, depth] }) {
  const nodes = places.map(([x, layer, width]) => ({ x, layer, width }));
  const edges = routes.map(([from, to, joinsOthers, lanes]) => {
    const isBack = to <= from;
    const crossed = lanes.map((x, index) => ({ x, layer: nodes[from].layer + (isBack ? -index : index + 1) }));
    return { from, to, isBack, joinsOthers, path: [nodes[from], ...crossed, ...(joinsOthers ? [] : [nodes[to]])] };
  });
  return { nodes, edges, breadth, depth };
}
