// Runs Graphviz, which the page carries as WebAssembly, on the DOT text of a points-to graph.

/** It is given no files, so each system call fails as for a bad descriptor. Its environment is empty. */
const BAD_DESCRIPTOR = 8;

let graphviz;

async function startGraphviz() {
  const program = await WebAssembly.compile(await unpacked("graphviz").arrayBuffer());
  const system = Object.fromEntries(WebAssembly.Module.imports(program).map(({ name }) => [name, () => BAD_DESCRIPTOR]));
  system.environ_sizes_get = (count, size) => {
    for (const place of [count, size]) new DataView(exports.memory.buffer).setUint32(place, 0, true);
    return 0;
  };
  system.random_get = system.clock_time_get = () => 0;
  const { exports } = await WebAssembly.instantiate(program, { wasi_snapshot_preview1: system });
  return exports;
}

async function dotToSvg(dot) {
  const { memory, malloc, free, graphviz_render, graphviz_free } = await (graphviz ??= startGraphviz());
  const passed = [dot, "svg_inline", "dot", "size"].map((text) => {
    const bytes = new TextEncoder().encode(`${text}\0`);
    const place = malloc(bytes.length);
    new Uint8Array(memory.buffer).set(bytes, place);
    return place;
  });
  const result = graphviz_render(...passed);
  const size = result && new DataView(memory.buffer).getUint32(passed[3], true);
  const text = new TextDecoder().decode(new Uint8Array(memory.buffer, result, size));
  graphviz_free(result);
  passed.forEach(free);
  return text;
}

/** Settles when the last graph that was asked for is drawn. */
let graphsDrawn = Promise.resolve();

/** Graphviz escapes all text. Its tooltips would show only the numbers of the nodes. */
function pointsToGraph(dot) {
  const figure = html("div", { class: "figure points-to", tabindex: 0, role: "img", "aria-label": "Points-to graph" });
  const show = (picture) => {
    if (!picture) return figure.append(muted("Graphviz could not draw this graph."));
    figure.innerHTML = picture;
    for (const title of figure.querySelectorAll("title")) title.remove();
  };
  graphsDrawn = dotToSvg(dot).then(show, () => show(""));
  return figure;
}
