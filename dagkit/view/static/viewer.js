// The viewer. A backend supplies its frames: a kernel in a notebook, or the data in a saved page.
// A backend has go(request). One that hasKernel also has edit, compare, unfold, select and savePage.

class Viewer {
  constructor(backend) {
    this.backend = backend;
    this.audits = []; // of each side, once they are there
    this.timeline = new Timeline((request) => this.go(request));
    this.selection = new Selection(this);
    this.status = new Status(this);
    this.sides = [0, 1].map((side) => new Side(
      (id) => this.selection.pick(side, id, id !== null && this.sides[side].isCloseup),
      () => this.stepThrough(side)));
    this.left = new Tabs("input");
    this.right = new Tabs("output");
    this.source = new SourcePane(this.left, backend.edit, (row) => this.selection.pickSourceLine(row));
    this.beside = h("select", { title: "Compare with", onchange: () => backend.compare(this.beside.value) });
    this.stage = h("div.stage", {}, this.sides.map((side) => side.element));
    this.panes = h("div.panes", {}, this.left.element, this.right.element);
    this.middle = h("div.middle", {}, this.stage, this.panes);
    const enlarge = () => (document.fullscreenElement ? document.exitFullscreen() : this.element.requestFullscreen());
    const bar = h("div.bar", {},
      this.toggle("Steps", "Show or hide the list of steps", this.timeline.list),
      this.timeline.controls,
      this.beside,
      this.toggle("Text", "Show or hide the IR and the assembly", this.panes),
      button("⤢", "Full screen", enlarge));
    this.element = h("div.viewer.explorer", { tabIndex: 0, onkeydown: (event) => this.key(event) },
      this.status.element,
      this.source.drafts.element,
      bar,
      this.timeline.phases,
      this.middle,
      h("div.under", {}, this.selection.inspector, this.makeTools()));
  }

  toggle(text, title, part) {
    const element = button(text, title, () => {
      part.hidden = !part.hidden;
      element.ariaPressed = !part.hidden;
    });
    return Object.assign(element, { ariaPressed: true });
  }

  // The picture's buttons stand under it, where they cover no node. They zoom both sides.
  makeTools() {
    const drawn = () => this.sides.filter((side) => side.panel?.svg);
    const graphs = () => drawn().map((side) => side.graph);
    const pictures = () => drawn().map((side) => ({ graph: side.graph, headings: side.headings(this.steps.length > 1) }));
    const savePage = () => ((this.wantsPage = true), this.backend.savePage());
    this.folder = button("Unfold", "Give each node its own box, or not", () => this.backend.unfold(!this.isUnfolded));
    this.drawingTools = [
      this.selection.finder,
      button("+", "Zoom in (or Ctrl and the wheel)", () => graphs().forEach((graph) => graph.zoom(1.25))),
      button("−", "Zoom out", () => graphs().forEach((graph) => graph.zoom(0.8))),
      button("Fit", "Fit the whole picture", () => graphs().forEach((graph) => graph.keepFitted())),
      button("SVG", "Save the picture as SVG", () => saveGraphs(pictures())),
    ];
    const page = this.backend.savePage && button("Save page", "Save all the steps as one HTML page", savePage);
    const [finder, ...buttons] = this.drawingTools;
    return h("div.tools", {}, h("div", {}, this.folder, finder), h("div", {}, buttons, page));
  }

  receivePage(html) {
    this.wantsPage = false;
    download("dagkit.html", "text/html", html);
  }

  go(request) {
    this.backend.go({ side: this.frame.lead, ...request });
  }

  // A side that has nothing like the step on show begins at its own first step of the function.
  stepThrough(side) {
    const steps = this.steps[side];
    const first = steps.find((step) => step.fn === this.timeline.step?.fn) ?? steps[0];
    const index = this.frame.panels[side]?.index ?? first.index;
    this.go({ side, step: (steps.findLast((step) => step.index <= index) ?? first).index });
  }

  key(event) {
    if (event.key === "Escape" && event.target === this.selection.finder) return this.element.focus();
    if (event.target.matches("textarea, select, [type=search]") || event.ctrlKey || event.metaKey || event.altKey) return;
    const move = (by) => (event.shiftKey ? this.timeline.movePhase(by) : this.timeline.move(by));
    const action = {
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
      Home: () => this.timeline.moveTo(0),
      End: () => this.timeline.moveTo(Infinity),
      Escape: () => this.selection.pick(0, null),
      "/": () => (this.selection.finder.focus(), this.selection.finder.select()),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  show(overview, frame) {
    const hadFocus = this.element.contains(document.activeElement);
    const [last, lastFunction] = [this.overview, this.timeline.step?.fn];
    const isNew = overview !== last;
    this.frame = frame;
    if (isNew) this.showOverview(overview);
    if (isNew) Object.assign(this, { audits: [], openingFrame: frame });
    const { lead, panels, phase } = frame;
    const panel = panels[lead];
    this.timeline.show(this.steps[lead], this.steps[1 - lead] ?? [], panel?.index, phase, overview, this.audits[lead]);
    this.sides.forEach((side, number) => (side.element.hidden = number >= overview.sides.length));
    this.sides.forEach((side, number) => {
      const context = { phase, overview, other: panels[1 - number], leads: number === lead, audit: this.audits[number], unlike: frame.unlike[number] };
      side.show(panels[number], overview.sides[number], this.steps[number], context);
    });
    this.showTools(panels.filter((shown) => shown?.svg));
    this.left.offer("DAG as text", panel?.svg, panel?.phase === "ir" ? "IR now" : "DAG as text");
    this.left.set("Rule's source", panel?.code?.length > 0 && panel.code.map((html) => codeRow({ html, mark: "wrapped" })));
    if (isNew || panel?.function !== lastFunction) this.revealFunction(panel?.function);
    if (!this.selection.isSought) this.revealDumps();
    this.selection.follow(isNew, overview.source === last?.source);
    if (isNew) this.status.showVerdicts([]);
    if (hadFocus && !this.element.contains(document.activeElement)) this.element.focus({ preventScroll: true });
  }

  // A learner who has not yet gone anywhere is taken to the first wrong step.
  showAudits(audits) {
    if (audits === this.audits || !audits.length) return;
    this.audits = audits;
    this.status.show();
    if (!audits.some(Boolean)) return;
    this.show(this.overview, this.frame);
    const side = audits.findIndex((audit) => audit?.status === "refuted");
    const hasMoved = this.overview.isPlaced || this.frame !== this.openingFrame || this.selection.held;
    if (side >= 0 && !hasMoved) this.go({ side, step: audits[side].step });
  }

  showTools(drawn) {
    this.isUnfolded = drawn.some((panel) => panel.unfolded);
    const isFolded = drawn.some((panel) => panel.hidden || Object.keys(panel.folds ?? {}).length);
    this.folder.hidden = !this.backend.unfold || !(isFolded || this.isUnfolded);
    this.folder.textContent = this.isUnfolded ? "Fold" : "Unfold";
    for (const tool of this.drawingTools) tool.hidden = !drawn.length;
  }

  showOverview(overview) {
    const isPaired = overview.sides.length > 1;
    this.element.classList.toggle("dk-paired", isPaired);
    if (isPaired) this.middle.before(this.timeline.list);
    else this.stage.prepend(this.timeline.list);
    this.overview = overview;
    this.steps = overview.sides.map(({ steps }, side) =>
      steps.map(([index, fn, block, phase, rule, span]) => ({ side, index, fn, block, phase, rule, span })));
    this.lives = overview.sides.map(({ lives }) => lives.map((block) => new Lives(block)));
    const all = this.steps.flat();
    this.timeline.phases.hidden = all.length > 0 && all.every((step) => step.phase === "ir");
    setOptions(this.beside, Object.entries(overview.choices ?? {}), overview.beside);
    this.beside.hidden = this.beside.length < 2;
    this.source.show(overview);
    this.showOutputs(overview.sides[overview.main], overview.isMixed && overview.sides[1]);
  }

  showOutputs(main, other) {
    const make = (row) => codeRow(row, row.function ? () => this.selection.pickInstruction(row) : null);
    const output = (name, side, label) => (side?.message ? this.right.set(name, h("pre.error", {}, side.message), label)
      : this.right.setRows(name, side?.output?.length > 0 && side.output, make, label));
    const changes = Object.entries({ new: " +", deleted: " −", edited: " ~" })
      .map(([mark, sign]) => [sign, main.output.filter((row) => row.mark === mark).length]);
    const delta = main.change && (changes.filter(([, count]) => count).flat().join("") || ` (${main.change})`);
    output("Output", main, main.message ? "Error" : main.outputName + delta);
    output("Other output", other, other?.outputName);
    const dump = this.overview.secondDump && numberedRows(this.overview.secondDump);
    this.right.setRows("Second dump", dump, (row) => numberedRow(row, dump.length, () => this.selection.pickDumpLine(1, row)), main.title);
    this.right.set("Counts", this.overview.counts.length > 0 && this.countsTable());
    if (main.message) this.right.choose("Output");
  }

  countsTable() {
    const { counts } = this.overview;
    const titles = counts[0].length > 2 && h("tr", {}, h("th"), h("th", {}, "before"), h("th", {}, "now"));
    const row = ([name, ...values]) =>
      h(`tr.${new Set(values).size > 1 ? "edited" : ""}`, {}, [name, ...values].map((cell) => h("td", {}, cell)));
    return h("table", {}, titles, counts.map(row));
  }

  // The dump, with the old line of each edited node too.
  showDagText(selected) {
    const { lead, panels } = this.frame;
    const panel = panels[lead];
    if (!panel?.svg) return;
    const rowsOf = ({ id, text, mark, was }) => was
      ? [{ id, text: text.match(/^ */)[0] + was, mark: "deleted" }, { id, text, mark: "new" }]
      : { id, text, mark };
    const rows = panel.rows ?? panel.nodes.flatMap(rowsOf);
    const isSelected = (row) => selected && row.id === selected.id;
    const pick = (row) => ("id" in row ? () => this.selection.pick(lead, row.id, true) : null);
    const pane = this.left.rows("DAG as text");
    pane.show(rows, (row) => codeRow(row, pick(row)));
    this.left.refresh();
    if (!pane.select(isSelected)) pane.revealNews();
  }

  // What was declined for the selected node comes first, and then the rest of its block's.
  showWhyNot(id) {
    const { missed = [] } = this.frame.panels[this.frame.lead] ?? {};
    const [own, rest] = [true, false].map((wanted) => missed.filter(({ node }) => (node === id) === wanted));
    const heading = (text) => id !== undefined && h("div.heading", {}, text);
    this.left.set("Why not?", missed.length > 0 && [
      heading(own.length ? `Declined for t${id}` : `No rule gave a reason for leaving t${id} alone`),
      ...own.map((miss) => this.declined(miss)),
      rest.length > 0 && heading("Declined elsewhere"),
      ...rest.map((miss) => this.declined(miss)),
    ]);
    if (own.length) this.left.body("Why not?").scrollTop = 0;
  }

  declined({ rule, reason, phase, node }) {
    const subject = node !== null && button(`t${node}`, "Select this node", () => this.selection.pick(this.frame.lead, node, true));
    return h("div.declined", {}, subject, " ", h("b.rule", {}, rule), h("span.muted", {}, ` (${phase}) `), prose(reason));
  }

  // Scroll each dump to the lines that its step was read from.
  revealDumps() {
    if (this.overview.sourceName !== "Dump") return;
    [this.left.rows("IR"), this.right.rows("Second dump")].forEach((pane, side) => {
      const [first] = this.steps[side]?.find(({ index }) => index === this.frame.panels[side]?.index)?.span ?? [];
      if (first) pane.scrollTo((row) => row.line === first, 2 * ROW_HEIGHT);
    });
  }

  // Scroll the IR and the output to a function or, better, to what changed in it.
  revealFunction(name) {
    const [input, output] = [this.left.rows("IR"), this.right.rows("Output")];
    const isHeader = ({ plain }) => plain.startsWith("define") && plain.includes(`@${name}(`);
    if (!this.source.error && this.overview.sourceName === "IR") input.scrollTo(isHeader, 4);
    const start = output.rows.findIndex((row) => row.function === name);
    const tests = [isChanged, (row) => row.nodes?.length].map((test) => (row, at) => at >= start && test(row));
    if (!tests.some((test) => output.scrollTo(test, 36))) output.element.scrollTop = 0;
  }
}
