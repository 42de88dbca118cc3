// The parts of the viewer that show things: a side's picture, a set of tabs, and the IR's editor.

// One run's step: its caption, and its picture or listing.
class Side {
  constructor(onPick, onLead, onUnfold) {
    Object.assign(this, { onLead, onUnfold });
    this.graph = new Graph(onPick);
    this.caption = h("div.caption");
    this.listing = h("div.code.listing");
    this.note = h("div.note");
    this.element = h("div.side", {}, this.caption, this.graph.element, this.listing);
    this.graph.element.append(this.note);
  }

  show(panel, side, { phase, paired, leads }) {
    this.panel = panel;
    this.element.classList.toggle("dk-leads", paired && leads);
    const lead = !leads && panel && button("Step through this", "Make the slider follow this side", this.onLead);
    const title = paired && h("div.title", {}, h("b", {}, side.title), lead);
    fill(this.caption, title, panel && h("div.why", {}, this.explain(panel, phase)));
    this.graph.element.hidden = !panel?.svg;
    this.listing.hidden = !!panel?.svg;
    if (panel?.svg) {
      this.graph.show(panel.svg, panel.focus);
      const folded = panel.hidden || Object.keys(panel.folds).length;
      const toggle = this.onUnfold && (folded || panel.unfolded) &&
        button(panel.unfolded ? "Fold" : "Unfold", "Give each node its own box, or not", () => this.onUnfold(!panel.unfolded));
      fill(this.note, panel.hidden > 0 && h("span", {}, `${panel.hidden} more nodes are farther away`), toggle || null);
    } else {
      fill(this.listing, panel ? panel.rows.map((row) => codeRow(row)) : h("pre.error", {}, side.message));
      reveal(this.listing, this.listing.querySelector(".dk-new, .dk-deleted, .dk-focus"));
    }
  }

  explain(panel, phase) {
    if (!panel.rule) return [h("span.muted", {}, `The ${panel.svg ? "DAG" : "code"} after `), h("b.rule", {}, phase ?? panel.phase)];
    const llvm = panel.llvm && h("span.muted", {}, ` In LLVM: ${panel.llvm}.`);
    return [h("b.rule", {}, panel.rule), " ", panel.reason, llvm];
  }

  // The box that a node is drawn in, if any.
  boxOf(id) {
    const fold = Object.entries(this.panel?.folds ?? {}).find(([, members]) => members.includes(id));
    return fold ? Number(fold[0]) : id;
  }
}

class Tabs {
  constructor(name) {
    this.bar = h("div.tabs", { role: "tablist" });
    this.element = h(`div.pane.${name}`, {}, this.bar);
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

function editor(text, onCompile, onClose) {
  const area = h("textarea", { value: text, spellcheck: false, wrap: "off", title: "LLVM IR" });
  const compile = () => onCompile(area.value);
  area.onkeydown = (event) => {
    if (event.key === "Enter" && (event.shiftKey || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      compile();
    }
  };
  const tools = h("div.tools", {},
    button("Compile", "Compile (Shift+Enter)", compile),
    button("Done", "Compile, and close the editor", () => (compile(), onClose())));
  return h("div.editor", {}, area, tools);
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
