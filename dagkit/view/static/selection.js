// The selected node. It is held by its identity, and each step shows whichever node then does its work.

const HINTS = {
  dag: "Data flows down, and operands are along the top of a box. Click a node to have it explained.",
  pointers: "An arrow leads from a pointer to its user. A pointer's colour is its address space. " +
    "The thick frame marks what this step looks at. Click a box to see its instruction.",
};

// The nodes of one block through all its steps, from identity.py.
class Lives {
  constructor([fn, block, rows, names]) {
    Object.assign(this, { fn, block, rows, names });
  }

  get lives() {
    const named = ([born, forebear, died, heir]) => ({ born, forebear, died, heir });
    return (this.named ??= new Map(Object.entries(this.rows).map(([id, row]) => [Number(id), named(row)])));
  }

  // The id of the node that a dump calls t5, or by its address.
  idOf(name) {
    return Number(name[0] === "t" ? name.slice(1) : Object.keys(this.names).find((id) => this.names[id] === name));
  }

  // What a node is after a step, or null. A step that is `marked` still shows the nodes that it deletes.
  at(id, index, marked = false) {
    const isGone = ({ died }) => died !== null && (marked ? died < index : died <= index);
    for (let hops = 0; this.lives.has(id) && hops <= this.lives.size; hops++) {
      const life = this.lives.get(id);
      if (life.born <= index && !isGone(life)) return id;
      id = life.born > index ? life.forebear : life.heir;
    }
    return null;
  }
}

class Selection {
  constructor(viewer) {
    this.viewer = viewer;
    this.held = null; // {side, fn, block, id}, with the input's `line` or the output's `number` if that was clicked
    this.inspector = h("div.inspector");
    this.finder = h("input.finder", { type: "search", placeholder: "Find a node", title: "Find a node by its name or opcode (/)" });
    this.finder.addEventListener("keydown", (event) => event.key === "Enter" && this.find(this.finder.value.trim()));
  }

  lives({ side, fn, block }) {
    return this.viewer.lives[side].find((lives) => lives.fn === fn && lives.block === block);
  }

  // The node on show that stands for the selected one, if there is one.
  node() {
    const panel = this.viewer.frame.panels[this.held?.side];
    if (!panel?.nodes || panel.function !== this.held.fn) return undefined;
    const isDag = panel.phase !== "ir";
    if (isDag && panel.block !== this.held.block) return undefined;
    const id = isDag ? this.lives(this.held)?.at(this.held.id, panel.index, !!panel.rule) : this.held.id;
    return panel.nodes.find((node) => node.id === id);
  }

  pick(side, id, bringIntoView = false) {
    const panel = this.viewer.frame.panels[side];
    this.hold(id === null ? null : { side, fn: panel.function, block: panel.block, id }, bringIntoView);
  }

  // A label leads to its block, and a case of a switch to the switch.
  pickSourceLine(row) {
    const { main, sides, sourceName } = this.viewer.overview;
    if (sourceName === "Dump") return this.pickDumpLine(0, row);
    const { destinations } = sides[main];
    const lines = Object.keys(destinations).map(Number);
    if (row.line in destinations) return this.pickLine(row.line);
    if (/^\s*(\]|i\d+ \S+, label |to label )/.test(row.plain)) return this.pickLine(lines.findLast((line) => line < row.line));
    const isLabel = /^\s*("[^"]*"|[-\w$.]+):/.test(row.plain);
    const [fn, block] = (isLabel && destinations[lines.find((line) => line > row.line)]) || [];
    this.hold({ side: main, fn, block, line: row.line }, true);
  }

  pickLine(line, row) {
    const { main, sides } = this.viewer.overview;
    const [fn, block, id, why] = sides[main].destinations[line] ?? [];
    this.hold({ side: main, fn, block, id: id ?? undefined, line, why, number: row?.number }, true);
  }

  pickInstruction(row) {
    const { function: fn, block, lines, nodes: [own], why, number } = row;
    if (!own && !why && lines.length) return this.pickLine(lines[0], row);
    this.hold({ side: this.viewer.overview.main, fn, block: own?.[0] ?? block, id: own?.[1], lines, why, number }, true);
  }

  // To the step that was read from a line of a dump. A line that changed nothing leads to the DAG as it then was.
  pickDumpLine(side, { line, plain }) {
    const name = plain.match(/\b(t\d+|0x[0-9a-fA-F]+):\s/)?.[1];
    if (!name && !plain.includes("selection DAG:")) return;
    const steps = this.viewer.steps[side].filter(({ span }) => span[0]);
    const idAt = (step) => (name ? this.lives(step).idOf(name) : undefined);
    const has = (step) => step && name && this.lives(step).at(idAt(step), step.index, true) === idAt(step);
    const own = steps.filter(({ span: [first, last] }) => first <= line && line <= last);
    const next = steps.findIndex(({ span: [first] }) => first > line);
    const [before, after] = [steps.at(next < 0 ? -1 : Math.max(0, next - 1)), steps[next]];
    const step = own.find(has) ?? own[0] ?? [before, after].find(has) ?? after ?? before;
    if (!step) return;
    this.hold({ side, fn: step.fn, block: step.block, id: idAt(step), line });
    this.isSought = true;
    this.viewer.timeline.go(step);
  }

  // The next node that has this name, or else this opcode, or else these letters in its line.
  find(text) {
    const { lead, panels } = this.viewer.frame;
    const wanted = text.toLowerCase();
    const tests = [
      (node) => [`t${node.id}`, node.name?.toLowerCase()].includes(wanted),
      (node) => node.opcode.toLowerCase() === wanted,
      (node) => !/^t\d+$/.test(wanted) && node.text.toLowerCase().includes(wanted),
    ];
    const found = tests.map((test) => (panels[lead]?.nodes ?? []).filter(test)).find((nodes) => nodes.length);
    if (!text) return;
    if (!found) return fill(this.inspector, h("span.wrong", {}, `No node matches “${text}” in this block at this step.`));
    const nth = (found.indexOf(this.node()) + 1) % found.length;
    const { id } = found[nth];
    const remark = found.length > 1 && `Match ${nth + 1} of ${found.length}; Enter finds the next. `;
    this.hold({ side: lead, fn: panels[lead].function, block: panels[lead].block, id, remark }, true);
  }

  // As it was when a page was saved.
  restore({ held, sought }) {
    this.finder.value = sought;
    this.held = held;
    this.show();
    const [node, side] = [this.node(), this.viewer.sides[held?.side]];
    if (node) side.graph.reveal(side.boxOf(node.id));
  }

  report() {
    this.viewer.backend.select?.({ held: this.held, sought: this.finder.value });
  }

  hold(held, bringIntoView) {
    Object.assign(this, { held, lines: null });
    this.report();
    this.viewer.left.suggest(null);
    this.show();
    if (held) this.inspector.scrollIntoView({ block: "nearest" }); // it may be below the window's edge
    if (!bringIntoView || held.fn === undefined) return;
    this.isSought = true;
    if (!this.goThere()) this.bringIntoView();
  }

  // To the selection's function and block, and far enough for its node to have been built.
  goThere() {
    const { side, fn, block, id } = this.held;
    const { frame, timeline, steps } = this.viewer;
    const panel = frame.panels[side];
    if (panel?.function === fn && (!panel.block || (block ?? panel.block) === panel.block)) {
      const isUnborn = !this.node() && panel.phase !== "ir" && this.lives(this.held)?.lives.get(id)?.born > panel.index;
      const birth = isUnborn && steps[side].find((step) => step.index >= this.lives(this.held).lives.get(id).born);
      if (birth) timeline.go(birth);
      return !!birth;
    }
    return timeline.jump({ fn, block }, steps[side]);
  }

  bringIntoView() {
    const [node, side] = [this.node(), this.viewer.sides[this.held?.side]];
    const { backend } = this.viewer;
    const isDrawn = node && side.graph.box(node.id) && !side.panel.folds?.[node.id];
    this.isSought = node && !isDrawn && backend.hasKernel && this.asked !== node.id;
    this.asked = this.isSought ? node.id : null;
    if (this.isSought) return backend.go({ side: this.held.side, step: null, centre: node.id });
    if (node && !isDrawn) side.showCloseup(node);
    if (node) side.graph.reveal(node.id);
    this.show();
  }

  // After a step. In another run, the selection passes to the node that computes the same thing.
  follow(isNewRun, isSameSource) {
    if (isNewRun && this.held) {
      const side = this.viewer.overview.main;
      const panel = this.viewer.frame.panels[side];
      const isThere = panel?.function === this.held.fn && panel.block === this.held.block;
      const twin = isThere && this.shape !== undefined && panel.nodes?.find((node) => shapes(panel).get(node.id) === this.shape);
      const line = isSameSource && (this.held.line ?? this.lines?.[0]);
      const [fn, block, id] = this.viewer.overview.sides[side].destinations[line] ?? [];
      this.held = twin ? { side, fn: panel.function, block: panel.block, id: twin.id }
        : Number.isInteger(id) ? { side, fn, block, id, line } : null;
      this.report();
    }
    if (this.isSought) return this.bringIntoView();
    this.show();
    const [node, side] = [this.node(), this.viewer.sides[this.held?.side]];
    if (node && !side.graph.focus.length) side.graph.reveal(side.boxOf(node.id));
  }

  show() {
    const { frame, sides, left, right, overview } = this.viewer;
    const { side, line, lines } = this.held ?? {};
    const [panel, node] = [frame.panels[side], this.node()];
    const leads = side === frame.lead;
    this.shape = node && shapes(panel).get(node.id);
    sides.forEach((shown, number) => shown.graph.select(node && number === side ? shown.boxOf(node.id) : null));
    this.viewer.showWhyNot(node && leads && panel.phase !== "ir" ? node.id : undefined);
    this.viewer.showDagText(leads && node);
    this.lines = this.held ? (line ? [line] : lines ?? node?.lines ?? this.lines ?? []) : []; // in the IR or the dump
    const isSecond = overview.secondDump && side === 1;
    const isInFirst = (row) => !isSecond && this.lines.includes(row.line);
    if (overview.sourceName === "Dump") left.rows("IR").highlight(isInFirst); // a dump scrolls with the steps instead
    else left.rows("IR").select(isInFirst);
    right.rows("Second dump").highlight((row) => isSecond && row.line === line);
    const hasCode = this.showInstructions();
    const isIdle = !hasCode && line && overview.sides[side].destinations[line] && right.rows("Output").rows.some((row) => row.function);
    const remark = isIdle && h("span.muted", {}, " No instruction is left for this line.");
    fill(this.inspector, node ? this.describe(panel, node, remark) : this.hint(panel, remark));
  }

  // Light what the selection turns into, and say whether there is anything.
  // An IR line, or its own node, has all that stands for the line. Another node has its own instructions, if any.
  showInstructions() {
    const { overview, right } = this.viewer;
    const { side, fn, block, id, line, number } = this.held ?? {};
    const output = right.rows("Output");
    if (side !== overview.main) return output.select(() => false);
    const [first] = this.lines;
    const [, home, own] = overview.sides[side].destinations[first] ?? [];
    const last = this.lives(this.held)?.at(id, Infinity);
    const ofLine = (row) => row.lines?.includes(first);
    const ofNode = (row) => row.function === fn && row.nodes.some((node) => node[0] === block && node[1] === last);
    const isClicked = (row) => number !== undefined && row.number === number;
    if (number !== undefined) return output.select((row) => isClicked(row) || (!line && ofNode(row)));
    return (!line && !(home === block && own === id) && output.select(ofNode)) || output.select(ofLine);
  }

  hint(panel, remark) {
    const { fn, block, id, why } = this.held ?? {};
    if (why && id === undefined) return [why, remark];
    const life = panel?.function === fn && panel?.block === block && panel?.nodes && this.lives(this.held)?.lives.get(id);
    const isLeaf = life && this.lives(this.held).at(id, panel.index, !!panel.rule) !== null;
    if (isLeaf) return ["Here its value is a constant or another leaf, which is written inside its users' boxes.", remark];
    if (life) return [`t${id} ${life.born > panel.index ? "has not been made yet" : "has been deleted, since nothing needs it"}.`, remark];
    const drawn = this.viewer.frame.panels.find((shown) => shown?.svg);
    return drawn && [h("span.muted", {}, HINTS[drawn.phase === "ir" ? "pointers" : "dag"]), drawn.phase !== "ir" && legend()];
  }

  describe(panel, node, remark) {
    const members = this.viewer.sides[this.held.side].isCloseup ? null : panel.folds?.[node.id];
    const declined = panel.missed.filter((miss) => miss.node === node.id);
    const meaning = node.spelling ?? panel.meanings?.[node.opcode];
    const known = panel.known?.[node.id];
    const value = valueOf(this.viewer.sides[this.held.side].values, node.id);
    return [
      h("div", {}, this.held.remark && h("span.muted", {}, this.held.remark), h("code", {}, node.text.trim()),
        known && knownBits(known),
        value && h("span.known", {}, "In the counterexample: ", h("code", {}, value.text)),
        remark,
        meaning && node.name && h("span.muted", {}, ` The dump calls it ${node.name}.`)),
      meaning && h("div", {},
        node.mark === "failed" && h("b.wrong", {}, "LLVM failed at this node. "),
        members && `This box holds ${members.length} similar nodes. `,
        h("b", {}, node.opcode), " ", meaning),
      declined.map(({ rule, reason }) => h("div", {}, h("b", {}, "Why not "), h("b.rule", {}, rule), h("b", {}, "? "), prose(reason))),
    ];
  }
}

function knownBits(bits) {
  const bytes = h("code", { title: "From the highest bit down; ? is a bit that is not known" }, bits.replace(/(?=(.{8})+$)/g, " "));
  return h("span.known", {}, "Known bits: ", /[01]/.test(bits) ? bytes : "none");
}

// For each node of a panel, a number that stands for what it computes. Node numbers play no part in it.
const SHAPES = new WeakMap();

function shapes(panel) {
  if (!SHAPES.has(panel)) {
    const found = new Map();
    for (const { id, text } of panel.nodes ?? []) { // operands come before their users
      const spelled = text.trim().replace(/^t-?\d+/, "").replace(/\bt(\d+)\b/g, (_, operand) => found.get(Number(operand)));
      found.set(id, [...spelled].reduce((hash, letter) => (Math.imul(hash, 31) + letter.codePointAt(0)) | 0, 0));
    }
    SHAPES.set(panel, found);
  }
  return SHAPES.get(panel);
}
