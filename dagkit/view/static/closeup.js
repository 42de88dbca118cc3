// A node among its neighbours, for a saved page, which has no Graphviz to draw another part of a DAG.

const CLOSEUP = { distance: 2, most: 5, width: 190, height: 38, gap: 14, drop: 30 };
const DASHES = { value: "", chain: "5 2", glue: "1 5" };

// Gives the SVG, in the form that Graphviz's has, and the number of nodes that it leaves out.
function closeup(nodes, centre) {
  const { width, height, gap, drop } = CLOSEUP;
  const rows = inRows(neighbours(nodes, centre));
  const columns = Math.max(...rows.map((row) => row.length)) + 1; // with room for edges at the sides
  const places = new Map();
  rows.forEach((row, level) => row.forEach((node, column) => {
    const x = (column + (columns - row.length) / 2) * (width + gap);
    places.set(node.id, { x: x + gap / 2, y: level * (height + drop) + gap });
  }));
  const size = [columns * (width + gap), rows.length * (height + drop) + gap];
  const edges = rows.flat().flatMap((node) => node.uses.map(([id, kind], port) => {
    const [from, to] = [places.get(id), places.get(node.id)];
    if (!from) return [];
    const [x, y] = [to.x + (width * (port + 1)) / (node.uses.length + 1), to.y];
    const [left, top] = [from.x + width / 2, from.y + height];
    const aside = y - top > drop ? (x < left ? -1 : 1) * width : 0; // around the rows between
    const d = `M${left},${top} C${left + aside},${top + 10} ${x + aside},${y - 16} ${x},${y} m-3,-5 l3,5 l3,-5`;
    const line = shape("path", { d, fill: "none", stroke: `var(--dk-${kind})`, "stroke-dasharray": DASHES[kind] });
    return shape("g", { id: `edge${id}_${node.id}`, class: "edge" }, line);
  }));
  const boxes = rows.flat().map((node) => closeupBox(node, places.get(node.id)));
  const svg = shape("svg", { viewBox: `0 0 ${size.join(" ")}` }, ...edges.flat(), ...boxes);
  return { svg: svg.outerHTML, hidden: nodes.length - boxes.length };
}

// The centre, with a few of the operands above it and the users below it, in the order of the dump.
function neighbours(nodes, centre) {
  const seen = new Set([centre]);
  const uses = (user, operand) => user.uses.some(([id]) => id === operand.id);
  for (const isLinked of [uses, (operand, user) => uses(user, operand)]) {
    let ring = [centre];
    for (let distance = 0; distance < CLOSEUP.distance; distance++) {
      ring = nodes.filter((node) => !seen.has(node) && ring.some((inner) => isLinked(node, inner))).slice(0, CLOSEUP.most);
      ring.forEach((node) => seen.add(node));
    }
  }
  return nodes.filter((node) => seen.has(node));
}

// Each node goes below all its operands, and then as near to its users as it can.
function inRows(nodes) {
  const [levels, rows] = [new Map(), []];
  for (const node of nodes) levels.set(node.id, Math.max(0, ...node.uses.map(([id]) => (levels.get(id) ?? -1) + 1)));
  for (const node of nodes.toReversed()) {
    const users = nodes.filter((user) => user.uses.some(([id]) => id === node.id));
    if (users.length) levels.set(node.id, Math.min(...users.map((user) => levels.get(user.id))) - 1);
    (rows[levels.get(node.id)] ??= []).unshift(node);
  }
  return rows.filter(Boolean);
}

function closeupBox(node, { x, y }) {
  const { width, height } = CLOSEUP;
  const points = `${x},${y} ${x + width},${y} ${x + width},${y + height} ${x},${y + height}`;
  const write = (text, line, size, color) => {
    const most = Math.floor((width - 8) / (0.61 * size));
    const look = { x: x + 4, y: y + 15 * line, "font-size": size, fill: `var(--dk-${color})` };
    return shape("text", look, text.length > most ? `${text.slice(0, most - 1)}…` : text);
  };
  const [, types, rest] = node.text.match(/: (\S+) = (.*)/);
  return shape("g", { id: `box${node.id}`, class: "node" },
    shape("polygon", { points, fill: `var(--dk-${node.mark ? `${node.mark}-fill` : "box"})` }),
    write(`t${node.id} ${node.opcode} ${types}`, 1, 11, "ink"),
    write(rest.slice(node.opcode.length).trim(), 2, 10, "muted"),
    shape("polygon", { points, fill: "none", stroke: `var(--dk-${node.mark ?? "line"})` }));
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
