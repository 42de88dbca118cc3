// The selected node. It is held by its identity, and each step shows whichever node then does its work.

const HINTS = {
  dag: "Data flows down, and operands are along the top of a box. Click a node to have it explained.",
  pointers: "An arrow leads from a pointer to its user. A pointer's colour is its address space. " +
    "The thick frame marks what this step looks at. Click a box to see its instruction.",
};

// The nodes of one block through all its steps, from identity.py.
class Lives {
  constructor([fn, block, rows]) {
    Object.assign(this, { fn, block, rows });
  }

  get lives() {
    const named = ([line, born, forebear, died, heir]) => ({ line, born, forebear, died, heir });
    return (this.named ??= new Map(Object.entries(this.rows).map(([id, row]) => [Number(id), named(row)])));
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

  // The last node that was built for a line of the IR, which is the one that gives its value.
  builtFor(line) {
    return [...this.lives].findLast(([, life]) => life.line === line)?.[0];
  }
}

class Selection {
  constructor(viewer) {
    this.viewer = viewer;
    this.held = null; // {side, fn, block, id, line}; a line of the IR that made no node has no id
    this.inspector = h("div.inspector");
    this.finder = h("input.finder", { type: "search", placeholder: "Find a node", title: "Find a node by its name or opcode (/)" });
    this.finder.addEventListener("keydown", (event) => event.key === "Enter" && this.find(this.finder.value.trim()));
  }

  lives({ side, fn, block }) {
    return this.viewer.lives[side].find((each) => each.fn === fn && each.block === block);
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
    const line = panel?.nodes?.find((node) => node.id === id)?.line;
    this.hold(id === null ? null : { side, fn: panel.function, block: panel.block, id, line }, bringIntoView);
  }

  pickSourceLine(row) {
    if (this.viewer.overview.sourceName === "Dump") this.pickDumpLine(0, row);
    else this.pickLine(row.line);
  }

  pickLine(line) {
    const side = this.viewer.overview.main;
    const { homes } = this.viewer.overview.sides[side];
    const lives = this.viewer.lives[side].find((each) => each.builtFor(line) !== undefined);
    const [fn, block] = lives ? [lives.fn, lives.block] : homes[line] ?? homes[line + 1] ?? []; // a label leads to its block
    this.hold({ side, fn, block, id: lives?.builtFor(line), line }, true);
  }

  // The last of these lines. Each block numbers its nodes afresh, so the heading above says whose it is.
  pickDumpLine(side, { line }) {
    const { steps: { [side]: steps }, lives: { [side]: blocks }, timeline, overview } = this.viewer;
    const lines = (side ? overview.secondDump : overview.source).split("\n", line);
    const headings = lines.filter((each) => each.includes(" selection DAG: "));
    const step = steps.filter(({ rule }) => rule.endsWith(" selection DAG"))[headings.length - 1];
    const id = lines.at(-1).match(/^\s+t(\d+): /)?.[1];
    if (id && step && headings.at(-1).includes(step.rule)) {
      this.hold({ side, fn: step.fn, block: step.block, id: Number(id), line: lines.length });
      this.isSought = true;
      timeline.go(step);
    } else if (blocks.length === 1) {
      this.find(lines.at(-1).match(/\b(t\d+|0x[0-9a-f]+): /)?.[1] ?? "");
    }
  }

  pickInstruction({ function: fn, origin, line }) {
    if (!origin && line) return this.pickLine(line);
    this.hold({ side: this.viewer.overview.main, fn, block: origin?.[0], id: origin?.[1], line }, true);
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
    const { id, line } = found[nth];
    const remark = found.length > 1 && `Match ${nth + 1} of ${found.length}; Enter finds the next. `;
    this.hold({ side: lead, fn: panels[lead].function, block: panels[lead].block, id, line, remark }, true);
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
    this.held = held;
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
      const id = twin ? twin.id : isSameSource ? this.lives({ ...this.held, side })?.builtFor(this.held.line || -1) : undefined;
      this.held = id === undefined ? null : { ...this.held, side, id, line: twin ? twin.line : this.held.line, remark: "" };
      this.report();
    }
    if (this.isSought) return this.bringIntoView();
    this.show();
    const [node, side] = [this.node(), this.viewer.sides[this.held?.side]];
    if (node && !side.graph.focus.length) side.graph.reveal(side.boxOf(node.id));
  }

  show() {
    const { frame, sides, left, right, overview } = this.viewer;
    const { side, fn, block, id, line } = this.held ?? {};
    const [panel, node] = [frame.panels[side], this.node()];
    const leads = side === frame.lead;
    this.shape = node && shapes(panel).get(node.id);
    sides.forEach((each, number) => each.graph.select(node && number === side ? each.boxOf(node.id) : null));
    this.viewer.showWhyNot(node && leads && panel.phase !== "ir" ? node.id : undefined);
    this.viewer.showDagText(leads && node);
    const isSecond = overview.secondDump && side === 1;
    left.rows("IR").select((row) => !isSecond && line && row.line === line);
    right.rows("Second dump").select((row) => isSecond && row.line === line);
    // Best are the instructions that this very node turns into, and second best those of its IR line.
    const last = side === overview.main && this.lives(this.held)?.at(id, Infinity);
    const isOwn = (row) => row.function === fn && row.origin?.[0] === block && row.origin?.[1] === last;
    const output = right.rows("Output");
    if (!output.select((row) => this.held && isOwn(row))) output.select((row) => line && row.line === line);
    fill(this.inspector, node ? this.describe(panel, node) : this.hint(panel));
  }

  hint(panel) {
    const { fn, block, id } = this.held ?? {};
    const life = panel?.function === fn && panel?.block === block && panel?.nodes && this.lives(this.held)?.lives.get(id);
    if (life) return `t${id} ${life.born > panel.index ? "has not been made yet" : "has been deleted, or has become a constant"}.`;
    const drawn = this.viewer.frame.panels.find((each) => each?.svg);
    return drawn && [h("span.muted", {}, HINTS[drawn.phase === "ir" ? "pointers" : "dag"]), drawn.phase !== "ir" && legend()];
  }

  describe(panel, node) {
    const members = this.viewer.sides[this.held.side].isCloseup ? null : panel.folds?.[node.id];
    const declined = panel.missed.filter((each) => each.node === node.id);
    const meaning = node.spelling ?? panel.meanings?.[node.opcode];
    const known = panel.known?.[node.id];
    return [
      h("div", {}, this.held.remark && h("span.muted", {}, this.held.remark), h("code", {}, node.text.trim()),
        known && knownBits(known),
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
