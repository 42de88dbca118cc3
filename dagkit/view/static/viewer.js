// The viewer. A backend supplies its frames: a kernel in a notebook, or the data in an offline page.
// A backend has go(request), and may have edit(text), compare(choice) and unfold(bool).

const HINTS = {
  dag: "Data flows down, and operands are along the top of a box. Click a node to have it explained.",
  pointers: "Each arrow leads from a pointer to an instruction that uses it. A pointer's colour is its address space. " +
    "The thick frame marks what this step looks at. Click a box to see its instruction.",
};

class Viewer {
  constructor(root, backend) {
    this.backend = backend;
    this.selection = null; // {side, id, line, index, fn, block}
    this.timeline = new Timeline((request) => this.go(request));
    this.sides = [0, 1].map((side) => new Side(
      (id) => this.pick(side, id),
      () => this.go({ side, step: this.sides[side].panel.index }),
      backend.unfold));
    this.left = new Tabs("input");
    this.right = new Tabs("output");
    this.beside = h("select", { title: "Compare with", onchange: () => backend.compare(this.beside.value) });
    this.inspector = h("div.inspector");
    this.under = h("div.under", {}, this.inspector, legend());
    this.status = h("div.status", { role: "status" });
    this.busy = h("div.busy", { hidden: true });
    const toggleList = () => this.showList(this.timeline.list.hidden);
    const enlarge = () => (document.fullscreenElement ? document.exitFullscreen() : this.element.requestFullscreen());
    this.listButton = button("Steps", "Show or hide the list of steps", toggleList);
    this.listButton.ariaPressed = true;
    this.stage = h("div.stage", {}, this.sides.map((side) => side.element), this.busy);
    this.element = h("div.viewer", { tabIndex: 0, onkeydown: (event) => this.key(event) },
      h("div.bar", {}, this.listButton, this.timeline.controls, this.beside, button("⤢", "Full screen", enlarge)),
      this.timeline.phases,
      this.stage,
      this.under,
      h("div.panes", {}, this.left.element, this.right.element),
      this.status);
    this.element.dataset.lmSuppressShortcuts = "true"; // the arrow keys are ours, not JupyterLab's
    root.append(this.element);
  }

  go(request) {
    this.backend.go({ side: this.frame.lead, ...request });
  }

  key(event) {
    if (event.target.matches("textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    const move = (by) => (event.shiftKey ? this.timeline.movePhase(by) : this.timeline.move(by));
    const action = {
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
      Home: () => this.timeline.moveTo(0),
      End: () => this.timeline.moveTo(Infinity),
      Escape: () => this.pick(0, null),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }

  showList(visible) {
    this.timeline.list.hidden = !visible;
    this.listButton.ariaPressed = visible;
    reveal(this.timeline.list, this.timeline.list.querySelector("[aria-current=true]"));
  }

  showBusy(text) {
    Object.assign(this.busy, { hidden: !text, textContent: text });
  }

  show(overview, frame) {
    const hadFocus = this.element.contains(document.activeElement);
    const [isNew, lastFunction] = [overview !== this.overview, this.timeline.step?.fn];
    this.frame = frame;
    if (isNew) this.showOverview(overview);
    const panel = frame.panels[frame.lead];
    this.timeline.show(this.steps[frame.lead], this.steps[1 - frame.lead] ?? [], panel?.index, frame.phase ?? panel?.phase, overview.phases);
    this.sides.forEach((side, number) => (side.element.hidden = number >= overview.sides.length));
    overview.sides.forEach((side, number) => {
      const phase = frame.phase ?? panel?.phase;
      const [paired, other] = [overview.sides.length > 1, frame.panels[1 - number]];
      this.sides[number].show(frame.panels[number], side, { phase, paired, other, leads: number === frame.lead });
    });
    this.under.hidden = this.timeline.phases.hidden && !panel?.svg;
    this.under.lastChild.hidden = panel?.phase === "ir";
    this.showStepTabs(panel ?? {});
    if (isNew || panel?.function !== lastFunction) this.revealFunction(panel?.function);
    this.followSelection(isNew);
    if (hadFocus && !this.element.contains(document.activeElement)) this.element.focus({ preventScroll: true });
  }

  showOverview(overview) {
    if (overview.sides.length > 1) this.stage.before(this.timeline.list);
    else this.stage.prepend(this.timeline.list);
    this.overview = overview;
    this.steps = overview.sides.map(({ steps }, side) =>
      steps.map(([index, fn, block, phase, rule, replaced]) => ({ side, index, fn, block, phase, rule, replaced })));
    const all = this.steps.flat();
    this.timeline.phases.hidden = all.length > 0 && all.every((step) => step.phase === "ir");
    setOptions(this.beside, overview.choices ?? [], overview.beside);
    this.beside.hidden = !(overview.choices?.length > 1);
    if (!this.editing) this.showSource();
    const main = overview.sides[overview.main];
    const other = overview.main ? null : overview.sides[1];
    const output = (side) => side?.message ? h("pre.error", {}, side.message)
      : side?.output.length > 0 && side.output.map((row) => codeRow(row, row.line ? () => this.pickLine(row.line) : null));
    const changes = Object.entries({ new: " +", deleted: " −", edited: " ~" })
      .map(([mark, sign]) => [sign, main.output.filter((row) => row.mark === mark).length]);
    const delta = overview.main ? changes.filter(([, count]) => count).flat().join("") || " (same)" : "";
    this.right.set("Output", output(main), main.message ? "Error" : main.outputName + delta);
    this.right.set("Other output", output(other), other?.outputName);
    this.right.set("Counts", overview.counts.length > 0 && this.countsTable());
    if (main.message) this.right.choose("Output");
    this.showVerdicts(null);
  }

  showSource() {
    const rows = this.overview.ir.map((html, at) => codeRow({ html, line: at + 1 }, () => this.pickLine(at + 1)));
    this.editing = false;
    this.left.set("IR", (rows.length > 0 || this.backend.edit) && rows, this.overview.sourceName);
    fill(this.left.actions, this.backend.edit && button("Edit", "Edit the IR", () => this.showEditor()));
  }

  showEditor() {
    const area = h("textarea.editor", { value: this.overview.source, spellcheck: false, wrap: "off", title: "LLVM IR" });
    const compile = () => this.backend.edit(area.value);
    const finish = () => (compile(), this.showSource());
    area.onkeydown = (event) => {
      event.stopPropagation(); // or JupyterLab would swallow Enter and undo
      if (event.key !== "Enter" || !(event.shiftKey || event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      compile();
    };
    const { scrollTop } = this.left.body("IR");
    this.editing = true;
    this.left.set("IR", area, this.overview.sourceName);
    this.left.choose("IR");
    fill(this.left.actions, button("Compile", "Compile (Shift+Enter)", compile), button("Done", "Done editing", finish));
    area.focus({ preventScroll: true });
    area.scrollTop = scrollTop;
  }

  countsTable() {
    const { counts, sides } = this.overview;
    const titles = counts[0].length > 2 && h("tr", {}, h("th"), sides.map((side) => h("th", {}, side.title)));
    const row = ([name, ...values]) =>
      h(`tr.${new Set(values).size > 1 ? "edited" : ""}`, {}, [name, ...values].map((each) => h("td", {}, each)));
    return h("table", {}, titles, counts.map(row));
  }

  showStepTabs({ svg, rows, code = [], phase }) {
    const pickRow = (row) => ("node" in row ? () => this.pick(this.frame.lead, row.node, true) : null);
    this.left.set("DAG as text", svg && aroundChange(rows).map((row) => codeRow(row, pickRow(row))), phase === "ir" ? "IR now" : "DAG as text");
    this.left.revealNews("DAG as text");
    this.left.set("Rule's source", code.length > 0 && code.map((html) => codeRow({ html, mark: "wrapped" })));
  }

  // What was declined for the selected node comes first, and then the rest of its block's.
  showWhyNot(id) {
    const { missed = [] } = this.frame.panels[this.frame.lead] ?? {};
    const [own, rest] = [true, false].map((wanted) => missed.filter((each) => (each.node === id) === wanted));
    const heading = (text) => id !== undefined && h("div.heading", {}, text);
    this.left.set("Why not?", missed.length > 0 && [
      heading(own.length ? `Declined for t${id}` : `No rule gave a reason for leaving t${id} alone`),
      ...own.map((each) => this.declined(each)),
      rest.length > 0 && heading("Declined elsewhere"),
      ...rest.map((each) => this.declined(each)),
    ]);
    if (own.length) this.left.body("Why not?").scrollTop = 0;
  }

  declined({ rule, reason, phase, node }) {
    const subject = node !== null && button(`t${node}`, "Select this node", () => this.pick(this.frame.lead, node, true));
    return h("div.declined", {}, subject, " ", h("b.rule", {}, rule), h("span.muted", {}, ` (${phase}) `), prose(reason));
  }

  // Scroll the IR and the output to a function or, better, to what changed in it.
  revealFunction(name) {
    const [input, output] = [this.left.body("IR"), this.right.body("Output")];
    const header = [...input.children].find((each) => /^define/.test(each.textContent) && each.textContent.includes(`@${name}(`));
    if (header) input.scrollTop = header.offsetTop - 4;
    const rows = [...output.children];
    const start = Math.max(0, rows.findIndex((each) => each.row?.function === name));
    const first = [(row) => ["new", "deleted"].includes(row.mark), (row) => row.line]
      .map((test) => rows.slice(start).find((each) => each.row && test(each.row))).find(Boolean);
    output.scrollTop = first ? first.offsetTop - 36 : 0;
  }

  showVerdicts(verdicts) {
    const { sides, counts, notice, fork } = this.overview;
    this.sides.forEach((side) => fill(side.verdict));
    const line = (verdict, side) => {
      const link = verdict.step !== null && this.steps[side].some((step) => step.index === verdict.step) &&
        button(sides[side].message ? "Go to the last step" : "Go to the first wrong step", "", () => this.go({ side, step: verdict.step }));
      const [kind, sign] = { true: ["right", "✓"], false: ["wrong", "✗"], null: ["muted", "?"] }[verdict.ok];
      fill(this.sides[side].verdict, h(`b.${kind}`, {}, `${sign} ${verdict.word}`));
      const [headline, ...details] = verdict.text.split("\n");
      const hasNews = details.length > 0 && verdict.text !== verdicts[side + 1]?.text;
      const title = h("b", {}, `${sign} `, sides.length > 1 && `${sides[side].title}: `);
      return h(`div.verdict.${kind}`, {}, title, headline, " ", link, hasNews && h("code", {}, details.join("\n")));
    };
    const changed = counts.filter(([name, a, b]) => b !== undefined && a !== b && !["steps", "missed"].includes(name)).map(([name, a, b]) => `${name} ${a} → ${b}`);
    const partial = sides.filter((side) => side.steps.length < side.total)
      .map((side) => h("div.muted", {}, `This page holds ${side.steps.length} of ${side.title}'s ${side.total} steps.`));
    const toFork = fork && button("Go to the first difference", "", () => this.go(fork));
    const summary = changed.join(" · ") || (fork ? "The counts are the same." : "Both runs take the very same steps.");
    const difference = this.overview.main > 0 && h("div", {}, (counts[0]?.length > 2 || !fork) && summary, " ", toFork);
    const pending = !verdicts && this.backend.edit && h("div.muted", {}, "Running the code to check its behaviour…");
    fill(this.status, notice && h("div.wrong", {}, notice), difference,
      pending, (verdicts ?? []).map((verdict, side) => verdict && line(verdict, side)), partial);
  }

  // Selecting

  pick(side, id, bringIntoView = false) {
    const { panel, graph } = this.sides[side];
    const line = panel?.nodes?.[id]?.line;
    this.selection = id === null ? null : { side, id, line, index: panel.index, fn: panel.function, block: panel.block };
    this.showSelection();
    if (!bringIntoView || !panel.svg) return;
    const box = this.sides[side].boxOf(id);
    if (graph.box(box)) graph.centre([box]);
    else if (this.backend.edit) this.go({ centre: id });
  }

  pickLine(line) {
    const side = this.frame.lead;
    const { panel } = this.sides[side];
    const node = Object.entries(panel?.nodes ?? {}).findLast(([, each]) => each.line === line);
    if (node) return this.pick(side, Number(node[0]), true);
    this.selection = { side, line };
    this.showSelection();
  }

  // The selection stays on a node, or passes to what replaced it, or else to a node of its IR line.
  followSelection(isNewRun) {
    const old = this.selection;
    const side = isNewRun ? this.frame.lead : old?.side;
    const panel = this.frame.panels[side];
    if (old && panel?.nodes) {
      const sameDag = !isNewRun && panel.function === old.fn && panel.block === old.block;
      const trail = sameDag ? follow(this.steps[side], old.id, old.index, panel.index) : [];
      const ofLine = Object.keys(panel.nodes).map(Number).findLast((id) => old.line && panel.nodes[id].line === old.line);
      const id = trail.find((each) => each in panel.nodes) ?? ofLine;
      const place = { index: panel.index, fn: panel.function, block: panel.block };
      this.selection = id === undefined ? { ...old, side } : { side, id, line: panel.nodes[id].line || old.line, ...place };
      if (id === undefined && isNewRun) this.selection = null;
    } else if (isNewRun) this.selection = null;
    this.showSelection();
  }

  showSelection() {
    const { side, id, line, index, fn, block } = this.selection ?? {};
    const panel = this.frame.panels[side];
    const node = panel?.function === fn && panel?.block === block ? panel?.nodes?.[id] : null;
    this.sides.forEach((each, number) => each.graph.select(node && number === side ? each.boxOf(id) : null));
    this.showWhyNot(node && side === this.frame.lead && panel.phase !== "ir" ? id : undefined);
    this.left.mark("IR", (row) => line && row.line === line);
    this.left.mark("DAG as text", (row) => node && side === this.frame.lead && row.node === id);
    // Best are the instructions that this very node turns into, and second best those of its IR line.
    const inBlock = node && side === this.overview.main ? this.steps[side].filter((s) => s.fn === fn && s.block === block) : [];
    const last = inBlock.length ? follow(inBlock, id, index, Infinity).at(-1) : null;
    const isOwn = (row) => row.function === fn && row.line === line && row.origin?.[0] === block && row.origin?.[1] === last;
    if (!this.right.mark("Output", (row) => node && isOwn(row))) this.right.mark("Output", (row) => line && row.line === line);
    const drawn = this.frame.panels.find((each) => each?.svg);
    const hint = drawn && HINTS[drawn.phase === "ir" ? "pointers" : "dag"];
    fill(this.inspector, node ? this.describe(panel, id, node) : h("span.muted", {}, hint));
  }

  describe(panel, id, node) {
    const members = panel.folds[id];
    const declined = panel.missed.filter((each) => each.node === id);
    return [
      h("code", {}, node.text),
      "meaning" in node && h("div", {}, members && `This box holds ${members.length} similar nodes. `, h("b", {}, node.opcode), " ", node.meaning),
      declined.map(({ rule, reason }) => h("div", {}, h("b", {}, "Why not "), h("b.rule", {}, rule), h("b", {}, "? "), prose(reason))),
    ];
  }
}
