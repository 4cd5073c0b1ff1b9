// Places the blocks of a control-flow graph in layers, after Sugiyama. Blocks come in reverse postorder.

const GAP_ACROSS = 22;
const SWEEPS = 4;

/** Each block lies below all that come before it on a forward edge, and what follows a loop lies below the loop. */
function layerNumbers(blocks) {
  const layers = blocks.map(() => 0);
  blocks.forEach((block, from) => {
    for (const [to] of block.successors) {
      const followers = to > from ? [to] : blocks[to].successors.map(([exit]) => exit).filter((exit) => exit > from);
      for (const follower of followers) layers[follower] = Math.max(layers[follower], layers[from] + 1);
    }
  });
  return layers;
}

/**
 * An edge takes a lane through each layer that it crosses. Edges to one block share their lanes, which keeps a function
 * with a thousand jumps to its exit both small and legible.
 */
function routeEdges(blocks, nodes, addNode) {
  const lanes = new Map();
  const join = (a, b) => {
    const [upper, lower] = a.layer < b.layer ? [a, b] : [b, a];
    upper.below.push(lower);
    lower.above.push(upper);
  };
  return blocks.flatMap((block, from) =>
    block.successors.map(([to, chance]) => {
      const isBack = to <= from;
      const step = isBack ? -1 : 1;
      const path = [nodes[from]];
      // A back edge runs beside both of its ends, as it leaves one from below and enters the other from above.
      const [first, end] = isBack ? [nodes[from].layer, nodes[to].layer - 1] : [nodes[from].layer + 1, nodes[to].layer];
      let joinsOthers = false;
      for (let layer = first; layer !== end && !joinsOthers; layer += step) {
        const key = `${to} ${layer}`;
        joinsOthers = lanes.has(key);
        if (!joinsOthers) lanes.set(key, Object.assign(addNode(layer, 0), { isRising: isBack }));
        path.push(lanes.get(key));
      }
      if (!joinsOthers) path.push(nodes[to]);
      for (let index = 1; index < path.length; index++) {
        if (path[index - 1].layer !== path[index].layer) join(path[index - 1], path[index]);
        else if (index === 1) Object.assign(path[1], { beside: path[0], goal: nodes[to] });
      }
      return { from, to, chance, isBack, joinsOthers, path };
    }),
  );
}

/** Puts a layer's nodes, in order, as near to their wishes as their widths allow: isotonic regression. */
function pack(layer) {
  const runs = [];
  let offset = 0;
  for (const node of layer) {
    node.offset = offset + node.width / 2;
    offset += node.width + GAP_ACROSS;
    const run = { members: [node], total: node.wish - node.offset };
    const start = ({ total, members }) => total / members.length;
    while (runs.length && start(runs.at(-1)) > start(run)) {
      const earlier = runs.pop();
      run.members = earlier.members.concat(run.members);
      run.total += earlier.total;
    }
    runs.push(run);
  }
  for (const { total, members } of runs) {
    for (const node of members) node.x = total / members.length + node.offset;
  }
}

function sweep(layers, side) {
  const mean = (nodes) => nodes.reduce((sum, node) => sum + node.x, 0) / nodes.length;
  for (const layer of layers) {
    for (const node of layer) {
      const neighbours = node.isRising && node.below.length ? node.below : node[side];
      node.wish = neighbours.length ? mean(neighbours) : node.x;
    }
    // A back edge starts to rise next to its source, on the side away from its goal, where the loop's other blocks are not.
    for (const node of layer.filter(({ beside }) => beside)) {
      node.wish = node.beside.wish + (node.beside.wish < node.goal.x ? -1 : 1) * (node.beside.width / 2 + GAP_ACROSS);
    }
    pack(layer.sort((a, b) => a.wish - b.wish));
  }
}

/** Gives a node for each block, with its `layer` and the `x` of its middle, and each edge's path of nodes. */
function layOut(blocks, widths) {
  const layers = [];
  const addNode = (layer, width) => {
    const node = { layer, width, x: 0, above: [], below: [] };
    (layers[layer] ??= []).push(node);
    return node;
  };
  const nodes = layerNumbers(blocks).map((layer, index) => addNode(layer, widths[index]));
  const edges = routeEdges(blocks, nodes, addNode);
  sweep(layers, "above");
  for (let round = 0; round < SWEEPS; round++) {
    sweep(layers.toReversed(), "below");
    sweep(layers, "above");
  }
  const left = Math.min(...layers.map(([first]) => first.x - first.width / 2));
  const right = Math.max(...layers.map((layer) => layer.at(-1).x + layer.at(-1).width / 2));
  return { nodes, edges, left, right, depth: layers.length };
}
