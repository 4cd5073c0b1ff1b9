// Draws a function's control-flow graph, each block labelled with the line at which it starts.

const BOX_HEIGHT = 38;
const LAYER_HEIGHT = 72;
const MARGIN = 30;

const topOf = (node) => MARGIN + node.layer * LAYER_HEIGHT;
const bottomOf = (node) => topOf(node) + BOX_HEIGHT;

function blockLabels(fn, block) {
  const caption = [block.line && `line ${block.line}`, block.name, `×${rough(block.runs)}`].filter(Boolean).join(" · ");
  const code = fn.file.lines[block.line - 1]?.trim().replace(/\s+/g, " ");
  return { caption, code: shorten(code || `${block.instructions} instructions`, 34) };
}

function edgePath({ path, isBack, joinsOthers }) {
  const bend = (LAYER_HEIGHT - BOX_HEIGHT) * 0.55;
  const [source, ...rest] = path;
  let [x, y, heading] = [source.x, bottomOf(source), 1];
  let text = `M${x},${y}`;
  rest.forEach((node, index) => {
    const isLast = index === rest.length - 1;
    const rises = isBack && (joinsOthers || !isLast);
    const [entry, direction] = rises ? [bottomOf(node), -1] : [topOf(node), 1];
    text += `C${x},${y + heading * bend} ${node.x},${entry - direction * bend} ${node.x},${entry}`;
    [x, y, heading] = [node.x, rises ? topOf(node) : bottomOf(node), direction];
    if (!isLast) text += `V${y}`;
  });
  return text;
}

function drawEdge(edge) {
  return svg("path", {
    class: edge.isBack ? "edge back" : "edge",
    d: edgePath(edge),
    "stroke-width": 0.8 + edge.chance,
    "marker-end": edge.joinsOthers ? undefined : "url(#flow-tip)",
  });
}

function drawChance({ path: [source, next], chance, isBack }) {
  const place = { x: 0.35 * source.x + 0.65 * next.x, y: bottomOf(source) + (isBack ? 24 : 22) };
  return svg("text", { class: "small chance", "text-anchor": "middle", ...place }, percent(chance));
}

function drawBlock(fn, block, node, { caption, code }, hotness) {
  const [x, y] = [node.x - node.width / 2, topOf(node)];
  return svg(
    "a",
    { href: block.line ? address(fn.file, block.line, fn) : undefined },
    svg("rect", { x, y, width: node.width, height: BOX_HEIGHT, rx: 6, style: `--hot: ${Math.round(24 * hotness)}%` }),
    svg("text", { x: x + 9, y: y + 14, class: "small" }, caption),
    svg("text", { x: x + 9, y: y + 30 }, code),
  );
}

function flowGraph(fn) {
  const blocks = blocksOf(fn);
  const labels = blocks.map((block) => blockLabels(fn, block));
  const { nodes, edges, breadth, depth } = layoutOf(fn);
  for (const edge of edges) edge.chance = blocks[edge.from].chances[edge.to];
  const scale = Math.log1p(blocks.reduce((most, block) => Math.max(most, block.runs), 2));
  const [width, height] = [breadth + 2 * MARGIN, (depth - 1) * LAYER_HEIGHT + BOX_HEIGHT + 2 * MARGIN];
  const tip = { id: "flow-tip", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8 };
  const picture = svg(
    "svg",
    { viewBox: `${-MARGIN} 0 ${width} ${height}`, width, height, "aria-label": `Control flow of ${fn.name}` },
    svg("marker", { ...tip, markerUnits: "userSpaceOnUse", orient: "auto" }, svg("path", { d: "M0,0L8,4L0,8z" })),
    edges.map(drawEdge),
    edges.filter((edge) => Object.keys(blocks[edge.from].chances).length === 2).map(drawChance),
    blocks.map((block, index) => drawBlock(fn, block, nodes[index], labels[index], Math.log1p(block.runs) / scale)),
  );
  const figure = html("div", { class: "figure flow", tabindex: 0 }, picture);
  requestAnimationFrame(() => (figure.scrollLeft = nodes[0].x + MARGIN - figure.clientWidth / 2));
  return figure;
}
