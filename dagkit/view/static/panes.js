// The parts of the viewer that show things: a side's picture, a set of tabs, and the legend.

const LISTINGS = ["ir", "schedule", "machine"]; // the phases without a DAG

// One run's step: its caption, and its picture or listing.
class Side {
  constructor(onPick, onLead, onUnfold) {
    Object.assign(this, { onLead, onUnfold });
    this.graph = new Graph(onPick);
    this.caption = h("div.caption");
    this.listing = h("div.code.listing");
    this.note = h("div.note");
    this.folding = h("span");
    this.lookups = h("div.lookups");
    this.verdict = h("span.sign");
    this.element = h("div.side", {}, this.caption, this.graph.element, this.listing, this.lookups);
    this.graph.element.append(this.note);
    this.graph.tools.prepend(this.folding);
  }

  show(panel, side, { phase, paired, other, leads }) {
    this.panel = panel;
    this.element.classList.toggle("dk-leads", paired && leads);
    const lead = !leads && panel && button("Step here", "Step through this side", this.onLead);
    const title = paired && h("div.title", {}, h("b", {}, side.title), this.verdict, lead);
    fill(this.caption, title, panel && h("div.why", {}, this.explain(panel, side, phase, other)));
    this.graph.element.hidden = !panel?.svg;
    this.listing.hidden = !!panel?.svg;
    this.showLookups(panel?.lookups);
    if (panel?.svg) {
      const folded = panel.hidden || Object.keys(panel.folds).length;
      const toggle = this.onUnfold && (folded || panel.unfolded) &&
        button(panel.unfolded ? "Fold" : "Unfold", "Give each node its own box, or not", () => this.onUnfold(!panel.unfolded));
      fill(this.folding, toggle || null);
      fill(this.note, panel.hidden > 0 && h("span", {}, `${panel.hidden} more nodes are farther away`));
      this.graph.show(panel.svg, [...panel.focus, ...(other?.svg ? differences(panel, other) : [])]);
    } else {
      fill(this.listing, panel ? aroundChange(panel.rows).map((row) => codeRow(row)) : h("pre.error", {}, side.message));
      reveal(this.listing, this.listing.querySelector(".dk-new, .dk-deleted, .dk-focus"));
    }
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

  explain(panel, side, phase, other) {
    if (panel.rule) {
      const llvm = panel.llvm && h("span.muted", {}, ` In LLVM: ${panel.llvm}.`);
      return [h("b.rule", {}, panel.rule), ": ", ...prose(panel.reason.replace(/[^.?!]$/, "$&.")), llvm];
    }
    if (side.message && panel.index === side.total - 1) return [h("b", {}, `This run stopped in ${panel.phase}.`)];
    if (LISTINGS.includes(phase) !== LISTINGS.includes(panel.phase)) phase = panel.phase; // it has nothing there
    const extra = panel.svg && other?.svg ? surplus(panel, other).map(([opcode, count]) => `${count}\u00a0×\u00a0${opcode}`) : [];
    const remark = extra.length ? ["Extra on this side: ", h("code", {}, extra.join(", "))]
      : other?.rule && other.phase === phase && panel.svg ? "It has no step like the one beside it."
      : other && panel.svg && panel.svg === other.svg ? "It is the same on both sides."
      : !other && `${PHASE_HELP[phase]}. ◀ and ▶ go one step at a time.`;
    return [h("b", {}, phase === "ir" ? "The IR after its passes. " : `The ${panel.svg ? "DAG" : "code"} after ${phase}. `), h("span.muted", {}, remark)];
  }

  // The box that a node is drawn in, if any.
  boxOf(id) {
    const fold = Object.entries(this.panel?.folds ?? {}).find(([, members]) => members.includes(id));
    return fold ? Number(fold[0]) : id;
  }
}

// How many living nodes have each opcode.
function census(panel) {
  const counts = {};
  const living = new Set(panel.rows.filter((row) => row.mark !== "deleted").map((row) => String(row.node)));
  for (const [id, { opcode }] of Object.entries(panel.nodes)) {
    if (panel.phase === "ir" || living.has(id)) counts[opcode] = (counts[opcode] ?? 0) + 1;
  }
  return counts;
}

// The opcodes that one DAG has more of than another, and how many more.
function surplus(panel, other) {
  const theirs = census(other);
  const counts = Object.entries(census(panel)).map(([opcode, count]) => [opcode, count - (theirs[opcode] ?? 0)]);
  return counts.filter(([, count]) => count > 0).sort((a, b) => b[1] - a[1]);
}

// The nodes that set one DAG apart from another, the most telling first.
function differences(panel, other) {
  const theirs = new Set(Object.values(other.nodes).map((node) => node.text));
  const own = Object.keys(panel.nodes).filter((id) => !theirs.has(panel.nodes[id].text));
  const [here, there] = [census(panel), census(other)];
  const isUneven = (id) => here[panel.nodes[id].opcode] !== there[panel.nodes[id].opcode];
  return [...own.filter(isUneven), ...own];
}

class Tabs {
  constructor(name) {
    this.bar = h("div.tabs", { role: "tablist" });
    this.actions = h("div.actions");
    this.element = h(`div.pane.${name}`, {}, h("div.tabbar", {}, this.bar, this.actions));
    this.tabs = new Map();
  }

  // A tab's body stays the same element, so it keeps its place. Without content the tab is hidden.
  set(name, content, label = name) {
    if (!this.tabs.has(name)) {
      const tab = Object.assign(button(label, "", () => this.choose(name)), { role: "tab" });
      this.tabs.set(name, { tab, body: h("div.code", { role: "tabpanel", ariaLabel: name }) });
      this.bar.append(tab);
      this.element.append(this.body(name));
    }
    const { tab, body } = this.tabs.get(name);
    Object.assign(tab, { hidden: !content, textContent: label });
    fill(body, content || []);
    this.refresh();
  }

  body(name) {
    return this.tabs.get(name).body;
  }

  choose(name) {
    this.chosen = name;
    this.refresh();
    this.revealNews(name);
  }

  revealNews(name) {
    const body = this.body(name);
    reveal(body, body.querySelector(".dk-selected") ?? body.querySelector(".dk-new, .dk-deleted"));
  }

  refresh() {
    const available = [...this.tabs.keys()].filter((name) => !this.tabs.get(name).tab.hidden);
    const current = available.includes(this.chosen) ? this.chosen : available[0];
    for (const [name, { tab, body }] of this.tabs) {
      tab.ariaSelected = name === current;
      body.hidden = name !== current;
    }
    this.element.hidden = !available.length;
  }

  // Highlight the rows that pass a test, and say whether any did.
  mark(name, test) {
    const rows = [...this.body(name).children].filter((element) => element.row);
    const marked = rows.filter((element) => element.classList.toggle("dk-selected", !!test(element.row)));
    reveal(this.body(name), marked[0]);
    return marked.length > 0;
  }
}

function legend() {
  const edge = (kind, help) => h("span", { title: help }, h(`i.edge-${kind}`), kind);
  const mark = (kind) => h(`span.mark.${kind}`, {}, kind);
  return h("div.legend", {},
    edge("value", "The lower node uses the upper node's result"),
    edge("chain", "The lower node's side effect must come after the upper node's"),
    edge("glue", "Nothing may come between the two nodes"),
    ["new", "edited", "deleted"].map(mark));
}
