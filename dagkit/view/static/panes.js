// The parts of the viewer that show things: a side's picture, a set of tabs, and the legend.

const LISTINGS = ["ir", "schedule", "machine"]; // the phases without a DAG

// One run's step: its caption, and its picture or listing.
class Side {
  constructor(onPick, onLead) {
    this.onLead = onLead;
    this.graph = new Graph(onPick);
    this.caption = h("div.caption");
    this.listing = h("div.code.listing");
    this.rows = new Rows(this.listing);
    this.note = h("div.note");
    this.lookups = h("div.lookups", { hidden: true });
    this.verdict = h("span.sign");
    this.finding = h("div.finding");
    this.element = h("div.side", {}, this.caption, h("div.content", {}, this.finding, this.graph.element, this.note, this.listing, this.lookups));
  }

  // Without a panel, this side has nothing like what the `other` shows.
  show(panel, side, steps, { phase, overview, other, leads, audit, unlike = [] }) {
    Object.assign(this, { panel, title: side?.title, isCloseup: false });
    if (!side) return;
    const paired = overview.sides.length > 1;
    this.element.classList.toggle("dk-leads", paired && leads);
    const lead = !leads && steps.length > 0 && button("Step here", "Step through this side", this.onLead);
    const title = paired && h("div.title", {}, h("b", { title: side.title }, side.title), this.verdict, lead);
    const hasOthers = overview.isMixed || steps.some((step) => step.fn === panel?.function && step.block && step.block !== panel.block);
    const block = paired && hasOthers && panel?.block && h("code", {}, blockName(panel.block), " ");
    const why = panel && h("div.why", {}, block, this.explain(panel, side, phase, other, overview.isMixed));
    fill(this.caption, title, why);
    this.graph.element.hidden = !panel?.svg;
    this.listing.hidden = !!panel?.svg;
    this.showLookups(panel?.lookups);
    this.showHidden(panel?.hidden);
    this.values = audit?.values[panel?.index];
    fill(this.finding, auditRemark(audit, panel));
    if (panel?.svg) {
      const own = other?.svg ? differences(panel, other) : [];
      const telling = own.filter((id) => panel.focus.includes(id)); // what the step did on this side alone
      this.graph.show(panel.svg, [...telling, ...panel.focus, ...own], `${panel.function} ${panel.block}`);
      tagBoxes(this.graph.svg, this.values, panel.folds);
    } else if (panel) {
      const own = new Set(unlike);
      const tests = [(row) => row.isUnlike && isChanged(row), (row) => row.isUnlike, isChanged]; // the most telling first
      this.rows.show(panel.rows.map((row) => ({ ...row, isUnlike: own.has(row.number) })));
      tests.some((test) => this.rows.reveal(test));
    } else {
      this.rows.showOther(side.message ? h("pre.error", {}, side.message) : h("div.declined.lack", {}, lacking(side, steps, other, overview.isMixed)));
    }
  }

  showCloseup(node) {
    const { svg, hidden } = closeup(this.panel.nodes, node);
    this.isCloseup = true;
    this.showHidden(hidden);
    this.graph.show(svg, [node.id]);
    tagBoxes(this.graph.svg, this.values);
  }

  showHidden(count) {
    Object.assign(this.note, { hidden: !count, textContent: `${count} more nodes are farther away. Find one to have it drawn.` });
  }

  // The step's questions to the CSE map, under their header. Those that met a resident stand out.
  showLookups([header, ...rows] = []) {
    this.lookups.hidden = !header;
    if (!header) return;
    const mark = ([, residents, outcome]) => (outcome.startsWith("hit") ? "new" : residents !== "none" ? "edited" : "");
    const row = (cells, tag) => h(`tr.${tag === "td" ? mark(cells) : ""}`, {}, cells.map((cell) => h(tag, {}, cell)));
    const none = !rows.length && h("div.muted.declined", {}, "Nothing is asked of the CSE map here. Try a step of build.");
    fill(this.lookups, h("table", {}, row(header, "th"), rows.map((cells) => row(cells, "td"))), none);
    reveal(this.lookups, this.lookups.querySelector(".dk-new, .dk-edited"));
  }

  explain(panel, side, phase, other, isMixed) {
    if (panel.rule) {
      const llvm = panel.llvm && h("span.muted", {}, ` In LLVM: ${panel.llvm}.`);
      return [h("b.rule", {}, panel.rule), ": ", ...prose(panel.reason.replace(/[^.?!]$/, "$&.")), llvm];
    }
    if (side.message && panel.index === side.total - 1) return [h("b", {}, `This run stopped in ${panel.phase}.`)];
    if (isMixed && panel.phase === "machine") return [h("b", {}, "The code as it leaves instruction selection.")];
    if (LISTINGS.includes(phase) !== LISTINGS.includes(panel.phase)) phase = panel.phase; // it has nothing there
    const isHalfBuilt = other?.rule && other.phase === "build"; // so whatever comes later would count as extra
    const extra = panel.svg && other?.svg && !isHalfBuilt ? surplus(panel, other).map(([opcode, count]) => `${count}\u00a0×\u00a0${opcode}`) : [];
    const remark = extra.length ? ["Extra on this side: ", h("code", {}, extra.join(", "))]
      : other?.rule && other.phase === phase && panel.svg ? "It has no step like the one beside it."
      : other && panel.svg && other.svg && isAlike(panel, other) ? "It is the same on both sides, but for node numbers."
      : !other && `${PHASE_HELP[phase]}. ◀ and ▶ go one step at a time.`;
    return [h("b", {}, phase === "ir" ? "The IR after its passes. " : `The ${panel.svg ? "DAG" : "code"} after ${phase}. `), h("span.muted", {}, remark)];
  }

  // What stands above the picture in a saved file.
  headings(isPaired) {
    const { function: fn, block, phase, rule } = this.panel;
    const place = [fn && `@${fn}`, block && blockName(block), rule ? `${phase}: ${rule}` : `after ${phase}`];
    return [isPaired && this.title, place.filter(Boolean).join(" ")].filter(Boolean);
  }

  // The box that a node is drawn in, if any.
  boxOf(id) {
    const fold = !this.isCloseup && Object.entries(this.panel?.folds ?? {}).find(([, members]) => members.includes(id));
    return fold ? Number(fold[0]) : id;
  }
}

// Why a side has nothing to put beside the other's panel.
function lacking({ title }, steps, other, isMixed) {
  if (!other || !steps.length) return "There are no steps to show.";
  const own = steps.filter((step) => step.fn === other.function);
  if (!own.length) return `No such function: this side has no steps for @${other.function}.`;
  const blocks = [...new Set(own.map((step) => step.block))].filter(Boolean);
  if (other.block && !blocks.includes(other.block)) {
    return `No such block: @${other.function} has no ${blockName(other.block)} on this side, since its IR passes ` +
      `left other blocks. It has ${blocks.map(blockName).join(", ")}.`;
  }
  return (isMixed && {
    ir: `${title} is the back end alone, as llc runs it: it runs no instcombine, and prints no IR.`,
    schedule: `${title} prints no schedule. The machine phase begins with its outcome.`,
    machine: `${title} prints its machine code only as it leaves instruction selection, which is the first step of this phase. ` +
      "Its finished assembly has a tab of its own.",
  }[other.phase]) || "This side has not got so far.";
}

function living(panel) {
  return panel.nodes.filter((node) => node.mark !== "deleted");
}

// How many nodes have each opcode.
function census(panel) {
  const counts = Object.create(null);
  for (const { opcode } of living(panel)) counts[opcode] = (counts[opcode] ?? 0) + 1;
  return counts;
}

function isAlike(panel, other) {
  const spelled = (side) => living(side).map((node) => shapes(side).get(node.id)).sort().join();
  return spelled(panel) === spelled(other);
}

// The opcodes that one DAG has more of than another, and how many more.
function surplus(panel, other) {
  const theirs = census(other);
  const counts = Object.entries(census(panel)).map(([opcode, count]) => [opcode, count - (theirs[opcode] ?? 0)]);
  return counts.filter(([, count]) => count > 0).sort((a, b) => b[1] - a[1]);
}

// The nodes that set one DAG apart from another, the most telling first.
function differences(panel, other) {
  const theirs = new Set(shapes(other).values());
  const own = panel.nodes.filter((node) => !theirs.has(shapes(panel).get(node.id)));
  const [here, there] = [census(panel), census(other)];
  const isUneven = ({ opcode }) => here[opcode] !== there[opcode];
  return [...own.filter(isUneven), ...own].map((node) => node.id);
}

class Tabs {
  constructor(name) {
    this.bar = h("div.tabs", { role: "tablist" });
    this.actions = h("div.actions");
    this.searcher = h("input.searcher", { type: "search", placeholder: "Find a line", title: "Find a line of this text" });
    this.searcher.oninput = () => (this.searcher.ariaInvalid = false);
    this.searcher.onkeydown = ({ key }) => key === "Enter" && (this.searcher.ariaInvalid = !this.rows(this.current).search(this.searcher.value));
    this.element = h(`div.pane.${name}`, {}, h("div.tabbar", {}, this.bar, this.searcher, this.actions));
    this.tabs = new Map();
  }

  // A tab's body stays the same element, so it keeps its place. Without content the tab is hidden.
  set(name, content, label = name) {
    this.offer(name, content, label).showOther(content || []);
    this.refresh();
  }

  // The same, for lines of code.
  setRows(name, rows, make, label = name) {
    this.offer(name, rows, label).show(rows || [], make);
    this.refresh();
  }

  offer(name, isThere, label = name) {
    if (!this.tabs.has(name)) {
      const tab = Object.assign(button(label, "", () => this.choose(name)), { role: "tab" });
      const body = h("div.code", { role: "tabpanel", ariaLabel: name });
      this.tabs.set(name, { tab, body, rows: new Rows(body) });
      this.bar.append(tab);
      this.element.append(body);
    }
    Object.assign(this.tabs.get(name).tab, { hidden: !isThere, textContent: label });
    return this.rows(name);
  }

  body(name) {
    return this.tabs.get(name).body;
  }

  rows(name) {
    return this.tabs.get(name).rows;
  }

  choose(name) {
    this.chosen = name;
    this.refresh();
    this.rows(name).revealNews();
  }

  // The tab to show while the learner has chosen none.
  suggest(name) {
    this.suggested = name;
    this.refresh();
  }

  refresh() {
    const available = [...this.tabs.keys()].filter((name) => !this.tabs.get(name).tab.hidden);
    const current = [this.chosen, this.suggested].find((name) => available.includes(name)) ?? available[0];
    for (const [name, { tab, body }] of this.tabs) {
      tab.ariaSelected = name === current;
      body.hidden = name !== current;
    }
    this.current = current;
    this.searcher.hidden = !current || this.rows(current).rows.length <= DRAWN_ROWS;
    this.element.hidden = !available.length;
  }
}

function legend() {
  const edge = (kind, help) => h("span", { title: help }, h(`i.edge-${kind}`), kind);
  const mark = (kind) => h(`span.mark.${kind}`, {}, kind);
  return h("span.legend", {},
    edge("value", "The lower node uses the upper node's result"),
    edge("chain", "The lower node's side effect must come after the upper node's"),
    edge("glue", "Nothing may come between the two nodes"),
    ["new", "edited", "deleted"].map(mark));
}
